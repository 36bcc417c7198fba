import { expect, test } from "vitest";
import { addDays, dayOf, isWithin } from "../src/dates";

test("adds days across the end of a month", () => {
  expect(dayOf(addDays(new Date("2024-02-28T12:00:00Z"), 2))).toBe("2024-03-01");
});

test("a period includes its last day", () => {
  expect(isWithin(new Date("2024-03-31T23:00:00Z"), "2024-03-01", "2024-03-31")).toBe(true);
  expect(isWithin(new Date("2024-04-01T00:00:00Z"), "2024-03-01", "2024-03-31")).toBe(false);
});
