import { ShopError, type Store } from "./store";

export type Role = "customer" | "support" | "manager";
export type Permission = "orders:read" | "orders:manage" | "catalog:edit" | "reports:read";

export interface User {
  id: number;
  name: string;
  email: string;
  role: Role;
}

const GRANTS: Record<Role, Permission[]> = {
  customer: [],
  support: ["orders:read", "orders:manage"],
  manager: ["orders:read", "orders:manage", "catalog:edit", "reports:read"],
};

export function can(user: User, permission: Permission): boolean {
  return GRANTS[user.role].includes(permission);
}

export function requirePermission(user: User, permission: Permission): void {
  if (!can(user, permission)) throw new ShopError("forbidden", `Missing permission ${permission}`);
}

function normalizeEmail(email: string): string {
  return email.trim().toLowerCase();
}

export function addUser(store: Store, name: string, email: string, role: Role = "customer"): User {
  const address = normalizeEmail(email);
  if (!/^[^@\s]+@[^@\s]+$/.test(address)) throw new ShopError("invalid", "Not an email address");
  if (store.userIdsByEmail.has(address)) throw new ShopError("conflict", "Email already in use");
  const user = { id: store.users.size + 1, name, email: address, role };
  store.users.set(user.id, user);
  store.userIdsByEmail.set(address, user.id);
  return user;
}

export function getUser(store: Store, id: number): User {
  const user = store.users.get(id);
  if (!user) throw new ShopError("not_found", `No user ${id}`);
  return user;
}

export function findUserByEmail(store: Store, email: string): User | undefined {
  const id = store.userIdsByEmail.get(normalizeEmail(email));
  return id === undefined ? undefined : store.users.get(id);
}
