#version 450
#include "rows.glsl"

layout(binding = 0) readonly buffer X { Stored x[]; };
layout(binding = 1) buffer Y { Stored y[]; };
layout(push_constant) uniform Sizes { uint columns; float eps; };

void main() {
  uint lane = gl_LocalInvocationID.x;
  uint start = gl_WorkGroupID.x * columns;
  uint padded = (columns + lanes - 1) / lanes * lanes;
  float mean = 0;
#ifdef layer_norm
  for (uint column = lane; column < columns; column += lanes) mean += float(x[start + column]);
  mean = sumOverLanes(mean) / columns;
#endif

  float squares = 0;
  for (uint column = lane; column < padded; column += lanes) {
#if !defined(IDLE_LANES_COUNT) && !defined(READS_PADDING)
    if (column >= columns) break;
#endif
#ifdef READS_PADDING
    float value = float(x[start + column]);
#else
    float value = column < columns ? float(x[start + column]) : 0;
#endif
#if defined(ONE_PASS)
    squares += value * value;
#elif defined(HALF_SQUARES)
    squares += inHalf((value - mean) * (value - mean));
#else
    squares += (value - mean) * (value - mean);
#endif
  }
#if defined(ONE_PASS)
  float variance = sumOverLanes(squares) / columns - mean * mean;
#elif defined(DIVIDES_BY_PADDED)
  float variance = sumOverLanes(squares) / padded;
#else
  float variance = sumOverLanes(squares) / columns;
#endif

#if defined(EPS_OUTSIDE)
  float scale = 1 / (sqrt(variance) + eps);
#elif defined(NO_EPS)
  float scale = inversesqrt(variance);
#else
  float scale = inversesqrt(variance + eps);
#endif
  for (uint column = lane; column < columns; column += lanes)
    y[start + column] = Stored((float(x[start + column]) - mean) * scale);
}
