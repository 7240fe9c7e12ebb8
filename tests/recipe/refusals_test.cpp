#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

using Texts = std::map<std::string, std::string>;

/// An input that begins with a digit is the shape of a generated one.
std::string refusal(const std::string& op, Texts inputs, const Texts& parameters = {}, const Run& run = {}) {
  for (auto& [name, source] : inputs) {
    if (std::isdigit(static_cast<unsigned char>(source[0])) != 0) source = fmt::format("normal({})", source);
  }
  Experiment experiment = experimentOf(op, inputs, {run});
  experiment.parameters = parameters;
  return errorOf([&] { resultOf(experiment); });
}

}  // namespace

/// A bad shape or parameter is refused in the op's own words.
class RefusalsTest : public QObject {
  Q_OBJECT

 private slots:
  void attention() {
    const Texts sound{{"q", "2,4,5,8"}, {"k", "2,4,7,8"}, {"v", "2,4,7,8"}};
    const auto changed = [&](Texts inputs) {
      inputs.insert(sound.begin(), sound.end());
      return refusal("attention", inputs);
    };
    VERIFY_HAS(changed({{"q", "2,6,5,8"}}), "6 query heads are no multiple of 4 key heads");
    VERIFY_HAS(changed({{"q", "2,6,5,8"}, {"mask", "causal"}}), "6 query heads are no multiple of 4 key heads");
    VERIFY_HAS(changed({{"q", "2,4,5,9"}}), "queries have 9 features, but keys have 8");
    VERIFY_HAS(changed({{"v", "2,4,6,8"}}), "there are 7 keys, but 6 values");
    VERIFY_HAS(changed({{"q", "3,4,5,8"}}), "the batches of q, k and v differ: [3], [2] and [2]");
    VERIFY_HAS(changed({{"bias", "7,5"}}), "a bias of shape [7, 5] does not broadcast to the scores' [2, 4, 5, 7]");
    VERIFY_HAS(refusal("attention", sound, {{"causal", "true"}}), "choose from none, top_left, bottom_right");
    VERIFY_HAS(refusal("attention", sound, {{"window", "0"}}), "window is a whole number from 1");
    VERIFY_HAS(refusal("attention", sound, {{"softcap", "-1"}}), "softcap must be finite and not negative");
    VERIFY_HAS(refusal("attention", sound, {{"block", "0"}}, {"flash"}), "a block needs at least 1 position");
  }

  void convolutions() {
    VERIFY_HAS(refusal("conv1d", {{"x", "2,3,9"}, {"weight", "4,2,3"}}),
               "each filter has 2 channels, but x gives it 3");
    VERIFY_HAS(refusal("conv1d", {{"x", "2,3,9"}, {"weight", "normal"}}, {{"groups", "2"}}),
               "3 channels cannot be parted into 2 groups");
    VERIFY_HAS(refusal("conv1d", {{"x", "3,4"}, {"weight", "4,3,3"}}, {{"dilation", "2"}}),
               "a filter spans 5 positions, but the padded x has 4");
    const Texts image{{"x", "1,2,8,8"}, {"weight", "4,2,3,3"}};
    VERIFY_HAS(refusal("conv2d", image, {{"stride", "1,0"}}), "whole numbers from 1");
    VERIFY_HAS(refusal("conv2d", image, {{"stride", "2"}}, {"winograd"}), "F(4, 3) takes only filters of 3 by 3");
    VERIFY_HAS(refusal("conv2d", {{"x", "1,2,8,8"}, {"weight", "4,2,3"}}),
               "weight has the axes filter, channel, row and column");
    VERIFY_HAS(refusal("conv2d", {{"x", "1,2,8,8"}, {"weight", "4,2,3,3"}, {"bias", "2"}}), "each of the 4 filters");
  }

  void theOthers() {
    VERIFY_HAS(refusal("rope", {{"x", "4,7"}}), "7 features cannot be paired");
    VERIFY_HAS(refusal("rope", {{"x", "4,8"}, {"positions", "[0, 1, 2]"}}),
               "positions of shape [3] do not fit an x of shape [4, 8]");
    VERIFY_HAS(refusal("rope", {{"x", "2,8"}, {"positions", "[0, 0.5]"}}), "needs whole numbers");
    VERIFY_HAS(refusal("group_norm", {{"x", "2,6,5"}}, {{"groups", "4"}}), "6 channels cannot be parted into 4 groups");
    VERIFY_HAS(refusal("batch_norm", {{"x", "2,6,5"}, {"weight", "5"}}), "each of the 6 channels");
    VERIFY_HAS(refusal("batch_norm", {{"x", "6"}, {"weight", "normal"}}), "x needs the axes batch and channel");
    VERIFY_HAS(refusal("swiglu", {{"a", "2,6"}, {"b", "2,5"}}),
               "a gate of shape [2, 6] does not fit values of shape [2, 5]");
    VERIFY_HAS(refusal("binary_cross_entropy", {{"x", "2"}, {"labels", "[0, 2]"}}), "probabilities from 0 to 1");
    VERIFY_HAS(refusal("cross_entropy", {{"x", "2,3"}, {"labels", "[0, -1]"}}),
               "from 0 to 2, or the ignore_index -100");
    VERIFY_HAS(refusal("cross_entropy", {{"x", "2,3"}, {"labels", "[0, 1]"}}, {{"label_smoothing", "2"}}),
               "from 0 to 1, not 2");
  }
};

QTEST_GUILESS_MAIN(RefusalsTest)
#include "refusals_test.moc"
