import { expect, test } from "vitest";
import { formatMoney, percentOf, sum } from "../src/money";

test("rounds a percentage to the nearest cent", () => {
  expect(percentOf(1005, 10)).toBe(101);
  expect(percentOf(1004, 10)).toBe(100);
});

test("adds up amounts", () => {
  expect(sum([100, 250])).toBe(350);
  expect(sum([])).toBe(0);
});

test("formats cents with two decimals", () => {
  expect(formatMoney(1250)).toBe("12.50");
  expect(formatMoney(5)).toBe("0.05");
});
