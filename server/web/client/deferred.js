/**
 * @template T
 * @typedef {{ promise: Promise<T>, resolve: (value: T) => void, reject: (error: Error) => void }} Deferred
 */

/**
 * `Promise.withResolvers`, which is newer than WebTransport.
 *
 * @template T
 * @returns {Deferred<T>}
 */
export function defer() {
  const deferred = /** @type {Deferred<T>} */ ({});
  deferred.promise = new Promise((resolve, reject) => Object.assign(deferred, { resolve, reject }));
  return deferred;
}
