import { addProduct } from "../src/catalog";
import { addCoupon } from "../src/pricing";
import { createStore, ShopError } from "../src/store";
import { addUser } from "../src/users";

/** A Monday morning. */
export const NOW = new Date("2024-03-04T10:00:00Z");

export function setUp() {
  const store = createStore();
  const manager = addUser(store, "Shop Manager", "manager@example.com", "manager");
  const support = addUser(store, "Support Desk", "support@example.com", "support");
  const customer = addUser(store, "Harbour Cafe", "cafe@example.com");
  const other = addUser(store, "Hill School", "school@example.com");
  addProduct(store, manager, { sku: "MUG", name: "Mug", category: "kitchen", price: 1000, stock: 50 });
  addProduct(store, manager, { sku: "KETTLE", name: "Kettle", category: "kitchen", price: 4000, stock: 5 });
  addProduct(store, manager, { sku: "PEN", name: "Pen", category: "office", price: 250, stock: 200 });
  addCoupon(store, manager, { code: "SPRING", percent: 10, lastDay: "2024-03-31" });
  return { store, manager, support, customer, other };
}

/** The code of the ShopError that the action throws, if it throws one. */
export function errorCode(action: () => unknown): string | undefined {
  try {
    action();
  } catch (error) {
    if (error instanceof ShopError) return error.code;
    throw error;
  }
  return undefined;
}
