#version 450
#include "rows.glsl"

layout(binding = 0) readonly buffer X { Stored x[]; };
layout(binding = 1) buffer Y { Stored y[]; };
layout(binding = 2) readonly buffer Mask { int mask[]; };
layout(push_constant) uniform Sizes { uint columns; };

uint placeOf(uint column) {
#ifdef SHORT_INDEX
  return (gl_WorkGroupID.x * columns + column) & 0xFFFFu;
#else
  return gl_WorkGroupID.x * columns + column;
#endif
}

float scoreAt(uint column) {
  float score = float(x[placeOf(column)]);
#if defined(FINITE_MASK)
  return mask[placeOf(column)] != 0 ? score : score - 1e4;
#elif defined(FIRST_ROW_MASK)
  return mask[column] != 0 ? score : -infinity;
#elif defined(masked_softmax)
  return mask[placeOf(column)] != 0 ? score : -infinity;
#else
  return score;
#endif
}

void main() {
  uint lane = gl_LocalInvocationID.x;
  uint padded = (columns + lanes - 1) / lanes * lanes;
#ifdef MAX_FROM_ZERO
  float top = 0;
#else
  float top = -infinity;
#endif
#if defined(MAX_OF_FIRST_TILE)
  if (lane < columns) top = scoreAt(lane);
#elif defined(MAX_BEFORE_MASK)
  for (uint column = lane; column < columns; column += lanes) top = max(top, float(x[placeOf(column)]));
#else
  for (uint column = lane; column < columns; column += lanes) top = max(top, scoreAt(column));
#endif
  top = maxOverLanes(top);
  if (top == -infinity) top = 0;

  float total = 0;
#if defined(IDLE_LANES_READ_ZERO)
  for (uint column = lane; column < padded; column += lanes) total += exp((column < columns ? scoreAt(column) : 0) - top);
#elif defined(AT_MOST_4096)
  for (uint column = lane; column < min(columns, 4096); column += lanes) total += exp(scoreAt(column) - top);
#elif defined(HALF_SUM)
  for (uint column = lane; column < columns; column += lanes) total = inHalf(total + exp(scoreAt(column) - top));
#else
  for (uint column = lane; column < columns; column += lanes) total += exp(scoreAt(column) - top);
#endif
  total = sumOverLanes(total);
#ifdef masked_softmax
  if (total == 0) total = 1;
#endif

#ifdef WRITES_PADDING
  for (uint column = lane; column < padded; column += lanes)
#else
  for (uint column = lane; column < columns; column += lanes)
#endif
    y[placeOf(column)] = Stored(exp(scoreAt(column) - top) / total);
}
