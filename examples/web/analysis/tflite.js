// Reading an exported file's model card, and giving its graph another input size.
// The numbers passed to `Table` are those of the fields in TFLite's schema.fbs.

const [RESHAPE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR] = [22, 23, 97];

/** A FlatBuffers table. */
class Table {
  constructor(view, reference) {
    this.view = view;
    this.start = reference + view.getUint32(reference, true);
  }

  #place(field) {
    const layout = this.start - this.view.getInt32(this.start, true);
    const isListed = 4 + 2 * field < this.view.getUint16(layout, true);
    const offset = isListed && this.view.getUint16(layout + 4 + 2 * field, true);
    return offset && this.start + offset;
  }

  integer(field) {
    return this.#place(field) ? this.view.getInt32(this.#place(field), true) : 0;
  }

  /** A view: writing to it changes the file. */
  array(field, ArrayType = Int32Array) {
    const start = this.#place(field) + this.integer(field);
    return new ArrayType(this.view.buffer, start + 4, start ? this.view.getUint32(start, true) : 0);
  }

  text(field) {
    return new TextDecoder().decode(this.array(field, Uint8Array));
  }

  tables(field) {
    const references = this.array(field);
    return Array.from(references, (_, index) => new Table(this.view, references.byteOffset + 4 * index));
  }
}

export function readCard(buffer) {
  const model = new Table(new DataView(buffer), 0);
  const entry = model.tables(6).find((metadata) => metadata.text(0) === "tfretina");
  const card = JSON.parse(model.tables(4)[entry.integer(1)].text(0));
  return { outputs: [{ name: "vessels", kind: "map", channels: 1 }], ...card }; // format 1 lists no outputs
}

/** The same fully convolutional graph for another input size, as `tfretina predict` makes it. */
export function reshaped(buffer, width, height) {
  const model = new Table(new DataView(buffer.slice(0)), 0);
  const [codes, [graph], buffers] = [model.tables(1), model.tables(2), model.tables(4)];
  const [tensors, [input]] = [graph.tables(0), graph.array(1)];
  const shapeOf = (tensor) => tensors[tensor].array(0);
  const sizes = new Map([[input, shapeOf(input).subarray(1, 3)]]);
  for (const operator of graph.tables(3)) {
    const [code, inputs, [output]] = [codes[operator.integer(0)].integer(3), operator.array(1), operator.array(2)];
    if (!inputs.some((tensor) => sizes.has(tensor))) continue; // float16 weights, or a pooled head
    if ([RESHAPE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR].includes(code)) {
      const constant = buffers[tensors[inputs[1]].integer(2)].array(0, Uint8Array);
      const start = constant.byteOffset + (code === RESHAPE ? 4 : 0); // a whole shape begins with the batch
      sizes.set(`constant at ${start}`, new Int32Array(model.view.buffer, start, 2)); // operators share these
    }
    const shape = shapeOf(output);
    if (shape.length === 4 && shape[1] > 1) sizes.set(output, shape.subarray(1, 3));
  }
  const [oldHeight, oldWidth] = sizes.get(input);
  for (const size of sizes.values()) size.set([(size[0] * height) / oldHeight, (size[1] * width) / oldWidth]);
  return new Uint8Array(model.view.buffer);
}
