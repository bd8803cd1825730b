export interface TracerOptions {
  /** Goes before the names of this tracer's threads; give each worker its own. */
  name?: string;
  /** The most memory for events, at 8 to 16 bytes a call. Later ones are counted as lost. 1 GiB. */
  maxBytes?: number;
}

/** What one instance did: plain data, which `postMessage` can carry. */
export interface Recording {
  readonly name: string;
}

/** Records the instances of modules that `fluoro wasm` instrumented, each as a thread. */
export class Tracer {
  constructor(options?: TracerOptions);

  /**
   * Makes `WebAssembly.instantiate`, `instantiateStreaming` and `Instance` trace every instrumented
   * module, for libraries that load their own. Returns a function that puts them back.
   */
  install(): () => void;

  /** Like `WebAssembly.instantiate`. A module that is not instrumented runs untraced. */
  instantiate(
    source: BufferSource | WebAssembly.Module,
    imports?: WebAssembly.Imports,
  ): Promise<WebAssembly.WebAssemblyInstantiatedSource>;

  /** All that has been recorded so far, for a worker to post to the tracer that writes the file. */
  recordings(): Recording[];

  /** The bytes of a trace file: all that has been recorded so far, and the workers' recordings. */
  trace(...others: Recording[][]): Uint8Array<ArrayBuffer>;
}
