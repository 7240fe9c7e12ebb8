#version 450
#include "rows.glsl"

layout(binding = 0) readonly buffer X { Stored x[]; };
layout(binding = 1) buffer Y { Stored y[]; };
layout(push_constant) uniform Sizes { uint columns; };

void main() {
  uint start = gl_WorkGroupID.x * columns;
#ifdef STARTS_AT_INFINITY
  float top = -infinity;
#else
  float top = -3.4028235e38;
#endif
  float total = 0;
  for (uint column = gl_LocalInvocationID.x; column < columns; column += lanes) {
    float score = float(x[start + column]);
    float higher = max(top, score);
#ifndef NO_RESCALING
    total *= exp(top - higher);
#endif
    total += exp(score - higher);
    top = higher;
  }
  float highest = maxOverLanes(top);
  total = sumOverLanes(total * exp(top - highest));
  for (uint column = gl_LocalInvocationID.x; column < columns; column += lanes)
    y[start + column] = Stored(exp(float(x[start + column]) - highest) / total);
}
