#version 450
// $TITLE. One workgroup computes one row.
$EXTENSIONS#include "$LIBRARY"  // expOf and its relatives, at full accuracy

const uint lanes = 64;
layout(local_size_x = lanes) in;
$BUFFERSlayout(push_constant) uniform Sizes { uint columns; };

shared float board[lanes];

// Joins the lanes' values, and gives each lane the result.
float overLanes(float value, bool isSum) {
  uint lane = gl_LocalInvocationID.x;
  board[lane] = value;
  barrier();
  for (uint span = lanes / 2; span > 0; span /= 2) {
    if (lane < span) board[lane] = isSum ? board[lane] + board[lane + span] : maximumOf(board[lane], board[lane + span]);
    barrier();
  }
  value = board[0];
  barrier();
  return value;
}

void main() {
  uint row = gl_WorkGroupID.x;
  uint lane = gl_LocalInvocationID.x;
$BODY}
