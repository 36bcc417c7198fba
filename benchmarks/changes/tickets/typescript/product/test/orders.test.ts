import { expect, test } from "vitest";
import { getProduct } from "../src/catalog";
import { addDays } from "../src/dates";
import { cancelOrder, getOrder, listOrders, placeOrder, refundOrder, shipOrder } from "../src/orders";
import { errorCode, NOW, setUp } from "./helpers";

const twoMugs = [{ sku: "MUG", quantity: 2 }];

test("placing an order takes stock and sets a dispatch day", () => {
  const { store, customer } = setUp();
  const order = placeOrder(store, customer, twoMugs, NOW);
  expect(order).toMatchObject({ status: "placed", total: 2895, dispatchBy: "2024-03-06" });
  expect(getProduct(store, "MUG").stock).toBe(48);
});

test("refuses more than is in stock", () => {
  const { store, customer } = setUp();
  expect(errorCode(() => placeOrder(store, customer, [{ sku: "KETTLE", quantity: 6 }], NOW))).toBe("conflict");
});

test("customers see their own orders and staff see all, newest first", () => {
  const { store, support, customer, other } = setUp();
  const first = placeOrder(store, customer, twoMugs, NOW);
  const second = placeOrder(store, other, twoMugs, addDays(NOW, 1));
  expect(listOrders(store, customer)).toEqual([first]);
  expect(listOrders(store, support)).toEqual([second, first]);
  expect(errorCode(() => getOrder(store, other, first.id))).toBe("forbidden");
});

test("cancelling puts the stock back", () => {
  const { store, support, customer } = setUp();
  const order = placeOrder(store, customer, twoMugs, NOW);
  expect(cancelOrder(store, support, order.id).status).toBe("cancelled");
  expect(getProduct(store, "MUG").stock).toBe(50);
});

test("only staff ship, and a shipped order cannot be cancelled", () => {
  const { store, support, customer } = setUp();
  const order = placeOrder(store, customer, twoMugs, NOW);
  expect(errorCode(() => shipOrder(store, customer, order.id, NOW))).toBe("forbidden");
  shipOrder(store, support, order.id, NOW);
  expect(errorCode(() => cancelOrder(store, support, order.id))).toBe("conflict");
});

test("refunds within 30 days of shipping", () => {
  const { store, support, customer } = setUp();
  const order = placeOrder(store, customer, twoMugs, NOW);
  shipOrder(store, support, order.id, NOW);
  expect(errorCode(() => refundOrder(store, support, order.id, addDays(NOW, 31)))).toBe("conflict");
  expect(refundOrder(store, support, order.id, addDays(NOW, 30)).status).toBe("refunded");
});
