// A workgroup computes one 32 x 32 tile of one product, each invocation 4 x 4 of it, from panels in shared memory.
// Long inner extents come in several parts, each added to the last.

layout(local_size_x = 64) in;

shared Number left[32][17];
shared Number right[16][32];

void main() {
  int rows = NUMBER(0);
  int columns = NUMBER(1);
  int inner = NUMBER(2);
  int across = (columns + 31) / 32;
  int tiles = across * ((rows + 31) / 32);
  int group = part.firstGroup + int(gl_WorkGroupID.x);
  int slice = group / tiles;
  int top = group % tiles / across * 32;
  int side = group % across * 32;
  int id = int(gl_LocalInvocationID.x);

$BODY

  precise Quad totals[4] = Quad[4](Quad(0), Quad(0), Quad(0), Quad(0));
  for (int k = part.begin; k < part.end; k += 16) {
    for (int i = id; i < 512; i += 64) {
      left[i / 16][i % 16] = Number(0);
      right[i / 32][i % 32] = Number(0);
      if (top + i / 16 < rows && k + i % 16 < part.end) left[i / 16][i % 16] = LOAD(a, aStart + (top + i / 16) * inner + k + i % 16);
      if (side + i % 32 < columns && k + i / 32 < part.end) right[i / 32][i % 32] = LOAD(b, bStart + (k + i / 32) * columns + side + i % 32);
    }
    barrier();
    // Summing each panel apart keeps rounding errors from piling up.
    precise Quad panel[4] = Quad[4](Quad(0), Quad(0), Quad(0), Quad(0));
    for (int j = 0; j < 16; ++j) {
      Quad line = Quad(right[j][id % 8], right[j][id % 8 + 8], right[j][id % 8 + 16], right[j][id % 8 + 24]);
      // Quad times Quad, as careful.glsl has no stand-in for a vector times a scalar.
      panel[0] += Quad(left[id / 8][j]) * line;
      panel[1] += Quad(left[id / 8 + 8][j]) * line;
      panel[2] += Quad(left[id / 8 + 16][j]) * line;
      panel[3] += Quad(left[id / 8 + 24][j]) * line;
    }
    totals = Quad[4](totals[0] + panel[0], totals[1] + panel[1], totals[2] + panel[2], totals[3] + panel[3]);
    barrier();
  }
  for (int i = 0; i < 16; ++i) {
    int row = top + id / 8 + i / 4 * 8;
    int column = side + id % 8 + i % 4 * 8;
    if (row >= rows || column >= columns) continue;
    int at = resultStart + row * columns + column;
    store(result, at, part.begin == 0 ? totals[i / 4][i % 4] : LOAD(result, at) + totals[i / 4][i % 4]);
  }
}
