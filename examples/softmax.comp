#version 450
// A softmax with one workgroup for each row. It passes the usual tests, but it has a bug. To find it:
//
//     ulpscope-cli hunt softmax --shader examples/softmax.toml

const uint lanes = 32;
layout(local_size_x = lanes) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(push_constant) uniform Sizes { uint columns; };

shared float tops[lanes];
shared float totals[lanes];

void main() {
  uint lane = gl_LocalInvocationID.x;
  uint start = gl_WorkGroupID.x * columns;

  float top = 0;
  for (uint column = lane; column < columns; column += lanes) top = max(top, x[start + column]);
  tops[lane] = top;
  barrier();
  for (uint other = 0; other < lanes; ++other) top = max(top, tops[other]);

  float total = 0;
  for (uint column = lane; column < columns; column += lanes) total += exp(x[start + column] - top);
  totals[lane] = total;
  barrier();
  total = 0;
  for (uint other = 0; other < lanes; ++other) total += totals[other];

  for (uint column = lane; column < columns; column += lanes) y[start + column] = exp(x[start + column] - top) / total;
}
