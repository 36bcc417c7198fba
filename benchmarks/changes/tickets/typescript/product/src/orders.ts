import { getProduct } from "./catalog";
import { addDays, dayOf } from "./dates";
import { quote, type Item, type Quote } from "./pricing";
import { ShopError, type Store } from "./store";
import { can, requirePermission, type User } from "./users";

const DISPATCH_DAYS = 2;
const REFUND_DAYS = 30;

export type Status = "placed" | "shipped" | "cancelled" | "refunded";

export interface Order extends Quote {
  id: number;
  customerId: number;
  status: Status;
  placedAt: Date;
  dispatchBy: string;
  shippedAt?: Date;
}

export function placeOrder(store: Store, actor: User, items: Item[], now: Date, couponCode?: string): Order {
  const priced = quote(store, items, now, couponCode);
  for (const line of priced.lines) {
    if (getProduct(store, line.sku).stock < line.quantity) {
      throw new ShopError("conflict", `Not enough stock of ${line.sku}`);
    }
  }
  for (const line of priced.lines) getProduct(store, line.sku).stock -= line.quantity;
  const order: Order = {
    ...priced,
    id: store.orders.size + 1,
    customerId: actor.id,
    status: "placed",
    placedAt: now,
    dispatchBy: dayOf(addDays(now, DISPATCH_DAYS)),
  };
  store.orders.set(order.id, order);
  return order;
}

function canSee(actor: User, order: Order): boolean {
  return order.customerId === actor.id || can(actor, "orders:read");
}

export function getOrder(store: Store, actor: User, id: number): Order {
  const order = store.orders.get(id);
  if (!order) throw new ShopError("not_found", `No order ${id}`);
  if (!canSee(actor, order)) throw new ShopError("forbidden", "Not your order");
  return order;
}

/** The orders that the actor may see, newest first. */
export function listOrders(store: Store, actor: User): Order[] {
  return [...store.orders.values()]
    .filter((order) => canSee(actor, order))
    .sort((a, b) => b.placedAt.getTime() - a.placedAt.getTime() || b.id - a.id);
}

export function shipOrder(store: Store, actor: User, id: number, now: Date): Order {
  requirePermission(actor, "orders:manage");
  const order = getOrder(store, actor, id);
  if (order.status !== "placed") throw new ShopError("conflict", `Order is ${order.status}`);
  order.status = "shipped";
  order.shippedAt = now;
  return order;
}

export function cancelOrder(store: Store, actor: User, id: number): Order {
  requirePermission(actor, "orders:manage");
  const order = getOrder(store, actor, id);
  if (order.status !== "placed") throw new ShopError("conflict", `Order is ${order.status}`);
  for (const line of order.lines) getProduct(store, line.sku).stock += line.quantity;
  order.status = "cancelled";
  return order;
}

export function refundOrder(store: Store, actor: User, id: number, now: Date): Order {
  requirePermission(actor, "orders:manage");
  const order = getOrder(store, actor, id);
  if (order.status !== "shipped") throw new ShopError("conflict", `Order is ${order.status}`);
  if (now > addDays(order.shippedAt!, REFUND_DAYS)) throw new ShopError("conflict", "Too late to refund");
  order.status = "refunded";
  return order;
}
