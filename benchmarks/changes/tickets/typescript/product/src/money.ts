import { ShopError } from "./store";

export function assertAmount(cents: number): void {
  if (!Number.isInteger(cents) || cents <= 0) {
    throw new ShopError("invalid", "An amount must be a positive whole number of cents");
  }
}

/** Rounds to the nearest cent, with half a cent going up. */
export function percentOf(cents: number, percent: number): number {
  return Math.round((cents * percent) / 100);
}

export function sum(amounts: number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

export function formatMoney(cents: number): string {
  return (cents / 100).toFixed(2);
}
