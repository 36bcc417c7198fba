const DAY_MS = 24 * 60 * 60 * 1000;

export function addDays(date: Date, days: number): Date {
  return new Date(date.getTime() + days * DAY_MS);
}

/** The UTC calendar day, as YYYY-MM-DD. */
export function dayOf(date: Date): string {
  return date.toISOString().slice(0, 10);
}

/** Both the first and the last day count. */
export function isWithin(date: Date, firstDay: string, lastDay: string): boolean {
  const day = dayOf(date);
  return day >= firstDay && day <= lastDay;
}
