// What twinrun gives the Frida script of a probe. Frida's own types are in the npm package @types/frida-gum.

declare namespace twinrun {
  /**
   * The value of a field, by the type that the probe gives it.
   *
   * - `u8` to `u64`, `i8` to `i64` and `ptr`: a whole number that fits, or a `NativePointer`, which is cut to fit.
   * - `f32` and `f64`: a number.
   * - `bool`: a boolean.
   * - `string`: text with no zero in it.
   * - `bytes`: an `ArrayBuffer` or a view of one.
   */
  type Value = number | bigint | Int64 | UInt64 | NativePointer | boolean | string | ArrayBuffer | ArrayBufferView;

  /**
   * Records one event. Throws if the probe does not declare it like this.
   *
   * @param hook The name of a hook that has `from_script`.
   * @param fields A value for each of that hook's fields.
   * @param caller The event's `caller`, such as `this.returnAddress`. By default it is null.
   */
  function record(hook: string, fields?: Record<string, Value>, caller?: NativePointer): void;
}
