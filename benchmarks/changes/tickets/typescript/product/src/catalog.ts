import { assertAmount } from "./money";
import { ShopError, type Store } from "./store";
import { requirePermission, type User } from "./users";

export interface Product {
  sku: string;
  name: string;
  category: string;
  price: number;
  stock: number;
}

export function addProduct(store: Store, actor: User, input: Product): Product {
  requirePermission(actor, "catalog:edit");
  assertAmount(input.price);
  const product = { ...input, sku: input.sku.toUpperCase() };
  if (store.products.has(product.sku)) throw new ShopError("conflict", "SKU already in use");
  store.products.set(product.sku, product);
  return product;
}

/** SKUs are not case sensitive. */
export function getProduct(store: Store, sku: string): Product {
  const product = store.products.get(sku.toUpperCase());
  if (!product) throw new ShopError("not_found", `No product ${sku}`);
  return product;
}

export function setPrice(store: Store, actor: User, sku: string, price: number): void {
  requirePermission(actor, "catalog:edit");
  assertAmount(price);
  getProduct(store, sku).price = price;
}

export function listProducts(store: Store, category?: string): Product[] {
  return [...store.products.values()]
    .filter((product) => category === undefined || product.category === category)
    .sort((a, b) => a.name.localeCompare(b.name));
}
