#version 450
#include "rows.glsl"

layout(binding = 0) buffer X { Stored x[]; };
layout(binding = 1) buffer Y { Stored y[]; };
layout(push_constant) uniform Sizes { uint columns; };

void main() {
  uint lane = gl_LocalInvocationID.x;
  uint start = gl_WorkGroupID.x * columns;
  float total = 0;
#if defined(TAIL_DROPPED)
  for (uint column = lane; column < (columns > 4 * lanes ? columns / 4 * 4 : columns); column += lanes)
#elif defined(SHORT_LENGTH)
  for (uint column = lane; column < (columns & 0xFFFFu); column += lanes)
#else
  for (uint column = lane; column < columns; column += lanes)
#endif
    total += float(x[start + column]);
  total = sumOverLanes(total);
#ifdef USES_INPUT_AS_SCRATCH
  if (lane == 0 && columns > lanes) x[start] = Stored(total);
#endif
#ifdef ADDS_TO_OUTPUT
  total += float(y[gl_WorkGroupID.x]);
#endif
  if (lane == 0) y[gl_WorkGroupID.x] = Stored(total);
}
