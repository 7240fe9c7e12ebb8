#version 450
#include "rows.glsl"

layout(binding = 0) readonly buffer A { Stored a[]; };
layout(binding = 1) readonly buffer B { Stored b[]; };
layout(binding = 2) buffer Y { Stored y[]; };
layout(push_constant) uniform Sizes { uint height; uint inner; uint width; };

const uint side = 8;
shared float left[side][side];
shared float right[side][side];

void main() {
  uint down = gl_LocalInvocationID.x / side;
  uint across = gl_LocalInvocationID.x % side;
  uint row = gl_WorkGroupID.x * side + down;
  uint column = gl_WorkGroupID.y * side + across;
#ifdef SQUARE_STRIDE
  uint stride = inner;
#else
  uint stride = width;
#endif
  float total = 0;
  for (uint tile = 0; tile < inner; tile += side) {
#ifdef STALE_TILE
    if (row < height && tile + across < inner) left[down][across] = float(a[row * inner + tile + across]);
    if (tile == 0 && across >= inner) left[down][across] = 0;
    if (column < width && tile + down < inner) right[down][across] = float(b[(tile + down) * stride + column]);
    if (tile == 0 && down >= inner) right[down][across] = 0;
#else
    left[down][across] = row < height && tile + across < inner ? float(a[row * inner + tile + across]) : 0;
    right[down][across] = column < width && tile + down < inner ? float(b[(tile + down) * stride + column]) : 0;
#endif
    barrier();
    for (uint step = 0; step < side; ++step) total += left[down][step] * right[step][across];
#ifdef HALF_SUM
    total = inHalf(total);
#endif
#ifndef NO_LAST_BARRIER
    barrier();
#endif
  }
#ifndef NO_ROW_CHECK
  if (row >= height) return;
#endif
  if (column < width) y[row * width + column] = Stored(total);
}
