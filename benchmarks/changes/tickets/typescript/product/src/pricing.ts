import { getProduct } from "./catalog";
import { dayOf } from "./dates";
import { percentOf, sum } from "./money";
import { ShopError, type Store } from "./store";
import { requirePermission, type User } from "./users";

const TAX_PERCENT = 20;
const SHIPPING_FEE = 495;
const FREE_SHIPPING_FROM = 5000;

export interface Coupon {
  code: string;
  percent: number;
  lastDay: string;
}

export interface Item {
  sku: string;
  quantity: number;
}

export interface Line extends Item {
  unitPrice: number;
}

export interface Quote {
  lines: Line[];
  couponCode?: string;
  subtotal: number;
  discount: number;
  tax: number;
  shipping: number;
  total: number;
}

export function addCoupon(store: Store, actor: User, input: Coupon): Coupon {
  requirePermission(actor, "catalog:edit");
  if (!Number.isInteger(input.percent) || input.percent < 1 || input.percent > 100) {
    throw new ShopError("invalid", "A coupon takes off 1 to 100 percent");
  }
  const coupon = { ...input, code: input.code.toUpperCase() };
  if (store.coupons.has(coupon.code)) throw new ShopError("conflict", "Code already in use");
  store.coupons.set(coupon.code, coupon);
  return coupon;
}

function usableCoupon(store: Store, code: string, now: Date): Coupon {
  const coupon = store.coupons.get(code.toUpperCase());
  if (!coupon) throw new ShopError("not_found", `No coupon ${code}`);
  if (dayOf(now) > coupon.lastDay) throw new ShopError("invalid", "Coupon has expired");
  return coupon;
}

function toLine(store: Store, item: Item): Line {
  if (!Number.isInteger(item.quantity) || item.quantity < 1) {
    throw new ShopError("invalid", "Quantity must be a positive whole number");
  }
  const product = getProduct(store, item.sku);
  return { sku: product.sku, quantity: item.quantity, unitPrice: product.price };
}

/** Prices a basket, for the basket page and for checkout. */
export function quote(store: Store, items: Item[], now: Date, couponCode?: string): Quote {
  if (items.length === 0) throw new ShopError("invalid", "The basket is empty");
  const lines = items.map((item) => toLine(store, item));
  const coupon = couponCode ? usableCoupon(store, couponCode, now) : undefined;
  const subtotal = sum(lines.map((line) => line.unitPrice * line.quantity));
  const discount = coupon ? percentOf(subtotal, coupon.percent) : 0;
  const goods = subtotal - discount;
  const tax = percentOf(goods, TAX_PERCENT);
  const shipping = goods >= FREE_SHIPPING_FROM ? 0 : SHIPPING_FEE;
  const total = goods + tax + shipping;
  return { lines, couponCode: coupon?.code, subtotal, discount, tax, shipping, total };
}
