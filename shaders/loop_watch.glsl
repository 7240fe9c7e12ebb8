// Follows a user's shader on a software device, whose own main has been renamed.
#undef main
layout(std430, binding = $BINDING) buffer ulpscope_Watch {
  uint ulpscope_turns;
  uint ulpscope_wereCut;
};

void main() {
  ulpscope_main();
  uint ulpscope_turn = 0u;
  while (ulpscope_turn < ulpscope_turns) ++ulpscope_turn;
  if (ulpscope_turn != ulpscope_turns) ulpscope_wereCut = 1u;
}
