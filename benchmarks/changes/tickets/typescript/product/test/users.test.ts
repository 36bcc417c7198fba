import { expect, test } from "vitest";
import { addUser, can, findUserByEmail } from "../src/users";
import { errorCode, setUp } from "./helpers";

test("finds a user by email in any case", () => {
  const { store, customer } = setUp();
  expect(findUserByEmail(store, " Cafe@Example.com")).toBe(customer);
  expect(findUserByEmail(store, "nobody@example.com")).toBeUndefined();
});

test("refuses a bad or taken email", () => {
  const { store } = setUp();
  expect(errorCode(() => addUser(store, "Bakery", "bakery"))).toBe("invalid");
  expect(errorCode(() => addUser(store, "Bakery", "CAFE@example.com"))).toBe("conflict");
});

test("grants permissions by role", () => {
  const { manager, support, customer } = setUp();
  expect(can(manager, "catalog:edit")).toBe(true);
  expect(can(support, "catalog:edit")).toBe(false);
  expect(can(customer, "orders:read")).toBe(false);
});
