// The skeleton of a fused stage. A team of LANES invocations takes one slice, or one segment of it, through every
// pass. A team is a single invocation or a whole workgroup.

#if LANES > 1
#define TEAM_SIZE LANES
#else
#define TEAM_SIZE GROUP_SIZE
#endif
layout(local_size_x = TEAM_SIZE) in;

// Joins `value` over the team: by shuffles within a subgroup, then through shared memory. Barriers are dear on
// software devices, where a team is one subgroup and needs none.
#if LANES == 1
#define JOIN_TEAM(value, join, board)
#elif !SHUFFLES
// This device does not promise that all gl_SubgroupSize lanes are alive, so the join leaves subgroups alone.
#define JOIN_TEAM(value, join, board)                                     \
  board[lane] = value;                                                    \
  barrier();                                                              \
  for (int span = LANES / 2; span > 0; span /= 2) {                       \
    if (lane < span) board[lane] = join(board[lane], board[lane + span]); \
    barrier();                                                            \
  }                                                                       \
  value = board[0];
#elif ONE_SUBGROUP
#extension GL_KHR_shader_subgroup_shuffle : require
#define JOIN_TEAM(value, join, board) \
  for (uint span = LANES / 2; span > 0u; span /= 2u) value = join(value, subgroupShuffleXor(value, span));
#else
#extension GL_KHR_shader_subgroup_shuffle : require
#define JOIN_TEAM(value, join, board)                                                                          \
  for (uint span = min(gl_SubgroupSize, LANES) / 2u; span > 0u; span /= 2u) value = join(value, subgroupShuffleXor(value, span)); \
  if (gl_SubgroupInvocationID == 0u) board[gl_SubgroupID] = value;                                              \
  barrier();                                                                                                    \
  value = board[0];                                                                                             \
  for (uint other = 1u; other < gl_NumSubgroups; ++other) value = join(value, board[other]);
#endif

#if TURNS > 0
// A lane has so few positions that it holds their values in registers from pass to pass.
#extension GL_EXT_control_flow_attributes : require
#define FOR_ALL_POSITIONS \
  [[unroll]] for (int turn = 0, position = begin + lane; turn < TURNS; ++turn, position += LANES) if (position < end)
#define FOR_EACH_BLOCK
#define FOR_EACH_POSITION FOR_ALL_POSITIONS
#else
// A lane sums in blocks, so that its rounding errors do not pile up along a long slice.
#define FOR_ALL_POSITIONS for (int position = begin + lane; position < end; position += LANES)
#define FOR_EACH_BLOCK for (int block = begin + lane; block < end; block += 32 * LANES)
#define FOR_EACH_POSITION for (int position = block; position < min(block + 32 * LANES, end); position += LANES)
#endif

$DECLARATIONS

void main() {
  int group = part.firstGroup + int(gl_WorkGroupID.x);
  int job = LANES > 1 ? group : group * GROUP_SIZE + int(gl_LocalInvocationID.x);
  int lane = LANES > 1 ? int(gl_LocalInvocationID.x) : 0;
  int slices = NUMBER(0);
  int jobLength = NUMBER(1);
  int slice = job % slices;
  int segment = job / slices;
  int begin = part.begin + segment * jobLength;
  int end = min(begin + jobLength, part.end);
  if (begin >= end) return;

$BODY
}
