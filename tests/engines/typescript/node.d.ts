// The little of Node that the test uses.

declare const process: { argv: string[]; exit(code: number): never };

declare module "node:assert/strict" {
  export function deepEqual<T>(actual: T, expected: NoInfer<T>): void;
  export function ok(value: unknown, why?: string): asserts value;
  export function throws(call: () => unknown, error: unknown): void;
}
