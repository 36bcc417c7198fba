import { dayOf, isWithin } from "./dates";
import { formatMoney, sum } from "./money";
import { listOrders, type Order } from "./orders";
import type { Store } from "./store";
import { getUser, requirePermission, type User } from "./users";

function isSale(order: Order): boolean {
  return order.status === "placed" || order.status === "shipped";
}

/** The money that the shop has kept from orders placed in the period. */
export function salesReport(store: Store, actor: User, firstDay: string, lastDay: string) {
  requirePermission(actor, "reports:read");
  const sales = listOrders(store, actor).filter(
    (order) => isSale(order) && isWithin(order.placedAt, firstDay, lastDay),
  );
  return { orders: sales.length, revenue: sum(sales.map((order) => order.total)) };
}

/** Every order, for the accountants. */
export function exportOrders(store: Store, actor: User): string {
  requirePermission(actor, "reports:read");
  const rows = listOrders(store, actor).map((order) => [
    String(order.id),
    dayOf(order.placedAt),
    getUser(store, order.customerId).name,
    order.status,
    formatMoney(order.total),
  ]);
  return [["id", "date", "customer", "status", "total"], ...rows].map((row) => row.join(",")).join("\n");
}
