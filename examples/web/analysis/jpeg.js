// Whether a JPEG file has lost data. It has no checksum, but its codes must add up to the picture's blocks.

const [BASELINE, EXTENDED, TABLES, FIRST_RESTART, END, SCAN, INTERVAL] = [0xc0, 0xc1, 0xc4, 0xd0, 0xd9, 0xda, 0xdd];
const MOST_STRAY_BYTES = 64;

const isRestart = (marker) => marker >= FIRST_RESTART && marker < FIRST_RESTART + 8;

/** Of a progressive file, only the end is looked for. */
export function isDamagedJpeg(bytes) {
  const picture = { tables: new Map(), interval: Infinity };
  for (let at = nextMarker(bytes, 2); at < bytes.length; at = nextMarker(bytes, at)) {
    const marker = bytes[at + 1];
    if (marker === END) return false;
    const segment = bytes.subarray(at + 4, (at += 2 + (isRestart(marker) ? 0 : word(bytes, at + 2))));
    if (marker === BASELINE || marker === EXTENDED) picture.frame = segment;
    if (marker === TABLES) readTables(segment, picture.tables);
    if (marker === INTERVAL) picture.interval = word(segment, 0) || Infinity;
    // Frames from a film may leave their tables out.
    const isOnlyScan = marker === SCAN && segment[0] === picture.frame?.[5] && picture.tables.size;
    if (isOnlyScan && !addsUp(bytes, at, segment, picture)) return true;
  }
  return true;
}

const word = (bytes, at) => (bytes[at] << 8) | bytes[at + 1];

function nextMarker(bytes, start) {
  let at = bytes.indexOf(0xff, start);
  while (at >= 0 && (bytes[at + 1] === 0 || bytes[at + 1] === 0xff)) at = bytes.indexOf(0xff, at + 1);
  return at < 0 ? bytes.length : at;
}

/** Each table maps the next 16 bits to a code's length times 256 plus its symbol, or to 0. */
function readTables(segment, tables) {
  for (let start = 0, at = 17; start < segment.length; start = at, at += 17) {
    const table = new Uint16Array(1 << 16);
    for (let length = 1, code = 0; length <= 16; length++) {
      for (let n = 0; n < segment[start + length]; n++) {
        table.fill((length << 8) | segment[at++], code, (code += 1 << (16 - length)));
      }
    }
    tables.set(segment[start], table);
  }
}

function addsUp(bytes, at, scan, { frame, tables, interval }) {
  const parts = Array.from({ length: scan[0] }, (_, n) => ({
    across: scan[0] > 1 ? frame[7 + 3 * n] >> 4 : 1,
    down: scan[0] > 1 ? frame[7 + 3 * n] & 15 : 1,
    dc: tables.get(scan[2 + 2 * n] >> 4),
    ac: tables.get(16 + (scan[2 + 2 * n] & 15)),
  }));
  if (!parts.every(({ dc, ac }) => dc && ac)) return false;
  const blocks = parts.flatMap((part) => Array(part.across * part.down).fill(part));
  const count = (pixels, axis) => Math.ceil(pixels / 8 / Math.max(...parts.map((part) => part[axis])));
  for (let left = count(word(frame, 3), "across") * count(word(frame, 1), "down"); left > 0; left -= interval) {
    const end = nextMarker(bytes, at);
    const data = bytes.subarray(at, end).filter((byte, n, all) => byte || all[n - 1] !== 0xff);
    const used = Math.ceil(bitsOf(data, blocks, Math.min(left, interval)) / 8);
    // Where damage ends the picture early, its true end is left over. Padding is short, or repeats one byte.
    const isLeftOver = data.length - used > MOST_STRAY_BYTES && data.subarray(used).some((byte) => byte !== data[used]);
    if (used > data.length || isLeftOver || (left > interval && !isRestart(bytes[end + 1]))) return false;
    at = end + 2;
  }
  return true;
}

/** How many bits that many groups of blocks take, or Infinity if the data is no such thing. */
function bitsOf(data, blocks, groups) {
  let bit = 0;
  for (let n = 0; n < groups * blocks.length; n++) {
    const { dc, ac } = blocks[n % blocks.length];
    for (let place = 0; place < 64; place++) {
      const ahead = (word(data, bit >> 3) << 8) | data[(bit >> 3) + 2];
      const entry = (place ? ac : dc)[(ahead >> (8 - (bit & 7))) & 0xffff];
      if (!entry || bit >= 8 * data.length) return Infinity;
      bit += (entry >> 8) + (entry & 15);
      if (place && !(entry & 255)) break; // the block's end
      place += (entry >> 4) & 15;
    }
  }
  return bit;
}
