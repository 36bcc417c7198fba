import unittest

from gradebook.marks import Pupil
from gradebook.report import final_mark, report_card


class ReportTest(unittest.TestCase):
    def test_subjects_are_in_alphabetical_order(self):
        pupil = Pupil("Pupil One", {"Maths": [5, 5], "Art": [3]})
        self.assertEqual(report_card(pupil), "Pupil One\nArt: 3\nMaths: 5")

    def test_a_final_mark_is_the_nearest_whole_mark(self):
        self.assertEqual(final_mark([4, 4, 5]), 4)
        self.assertEqual(final_mark([4, 5, 5]), 5)
