import { expect, test } from "vitest";
import { addDays } from "../src/dates";
import { cancelOrder, placeOrder } from "../src/orders";
import { exportOrders, salesReport } from "../src/reports";
import { errorCode, NOW, setUp } from "./helpers";

const twoMugs = [{ sku: "MUG", quantity: 2 }];

test("reports the sales of a period", () => {
  const { store, manager, customer } = setUp();
  placeOrder(store, customer, twoMugs, NOW);
  placeOrder(store, customer, twoMugs, addDays(NOW, 40));
  cancelOrder(store, manager, placeOrder(store, customer, twoMugs, NOW).id);
  expect(salesReport(store, manager, "2024-03-01", "2024-03-31")).toMatchObject({ orders: 1, revenue: 2895 });
});

test("exports orders as CSV", () => {
  const { store, manager, customer } = setUp();
  placeOrder(store, customer, twoMugs, NOW);
  expect(exportOrders(store, manager)).toBe("id,date,customer,status,total\n1,2024-03-04,Harbour Cafe,placed,28.95");
});

test("reports are for managers", () => {
  const { store, support } = setUp();
  expect(errorCode(() => salesReport(store, support, "2024-03-01", "2024-03-31"))).toBe("forbidden");
  expect(errorCode(() => exportOrders(store, support))).toBe("forbidden");
});
