import { expect, test } from "vitest";
import { quote } from "../src/pricing";
import { errorCode, NOW, setUp } from "./helpers";

const mugs = (quantity: number) => [{ sku: "MUG", quantity }];

test("adds tax and shipping", () => {
  const { store } = setUp();
  expect(quote(store, mugs(2), NOW)).toMatchObject({ subtotal: 2000, tax: 400, shipping: 495, total: 2895 });
});

test("ships free from 50.00", () => {
  const { store } = setUp();
  expect(quote(store, mugs(5), NOW).shipping).toBe(0);
});

test("takes a coupon off before tax", () => {
  const { store } = setUp();
  expect(quote(store, mugs(2), NOW, "spring")).toMatchObject({ discount: 200, tax: 360, total: 2655 });
});

test("refuses an expired coupon", () => {
  const { store } = setUp();
  expect(errorCode(() => quote(store, mugs(1), new Date("2024-04-01T00:00:00Z"), "SPRING"))).toBe("invalid");
});

test("refuses an empty basket or a bad quantity", () => {
  const { store } = setUp();
  expect(errorCode(() => quote(store, [], NOW))).toBe("invalid");
  expect(errorCode(() => quote(store, mugs(0), NOW))).toBe("invalid");
});
