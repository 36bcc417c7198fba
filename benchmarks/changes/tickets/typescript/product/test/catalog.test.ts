import { expect, test } from "vitest";
import { getProduct, listProducts, setPrice } from "../src/catalog";
import { errorCode, setUp } from "./helpers";

test("finds a product by SKU in any case", () => {
  const { store } = setUp();
  expect(getProduct(store, "mug").name).toBe("Mug");
  expect(errorCode(() => getProduct(store, "HAT"))).toBe("not_found");
});

test("lists a category by name", () => {
  const { store } = setUp();
  expect(listProducts(store, "kitchen").map((product) => product.sku)).toEqual(["KETTLE", "MUG"]);
});

test("only a manager sets a price, and it must be positive", () => {
  const { store, manager, support } = setUp();
  setPrice(store, manager, "MUG", 1200);
  expect(getProduct(store, "MUG").price).toBe(1200);
  expect(errorCode(() => setPrice(store, support, "MUG", 900))).toBe("forbidden");
  expect(errorCode(() => setPrice(store, manager, "MUG", 0))).toBe("invalid");
});
