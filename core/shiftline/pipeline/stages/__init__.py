"""The stages that a ticket goes through, one in each file. After these, `publish.py` opens its merge request.

To add a stage, write its file and list it here. The file holds a `Stage`, and the `StageFinished` event that the stage
`records`. That result gives its own rows for the card, its flags, and its reasons against a rule.
"""

from shiftline.pipeline.stages.browse import Browse
from shiftline.pipeline.stages.check import Check
from shiftline.pipeline.stages.develop import Develop
from shiftline.pipeline.stages.examine import Examine
from shiftline.pipeline.stages.independent_tests import RunIndependentTests
from shiftline.pipeline.stages.measure_coverage import MeasureCoverage
from shiftline.pipeline.stages.preview import Preview
from shiftline.pipeline.stages.review import Review
from shiftline.pipeline.stages.settle_disputes import SettleDisputes
from shiftline.pipeline.stages.specify import Specify

STAGES = (
    Specify(),
    Develop(),
    Check(),
    SettleDisputes(),
    RunIndependentTests(),
    MeasureCoverage(),
    Browse(),
    Review(),
    Examine(),
    Preview(),
)
