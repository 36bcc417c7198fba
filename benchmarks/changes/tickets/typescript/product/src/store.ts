import type { Product } from "./catalog";
import type { Order } from "./orders";
import type { Coupon } from "./pricing";
import type { User } from "./users";

export type ErrorCode = "invalid" | "forbidden" | "not_found" | "conflict";

export class ShopError extends Error {
  code: ErrorCode;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

export interface Store {
  users: Map<number, User>;
  userIdsByEmail: Map<string, number>;
  products: Map<string, Product>;
  coupons: Map<string, Coupon>;
  orders: Map<number, Order>;
}

export function createStore(): Store {
  return {
    users: new Map(),
    userIdsByEmail: new Map(),
    products: new Map(),
    coupons: new Map(),
    orders: new Map(),
  };
}
