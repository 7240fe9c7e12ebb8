#include "engine/search/format_survey.hpp"

#include <map>
#include <mutex>

#include "engine/cpu/chunks.hpp"
#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

// The plot always shows the whole of f16.
constexpr int usualLowest = -26;
constexpr int usualHighest = 17;

Wanted countOf(const Expr& test) { return {sum(cast(test, DType::F64), allAxes(test->rank())), DType::F64}; }

double shareOf(const Tensor& count, double whole) { return count.at(0) / std::max(whole, 1.0); }

std::map<int, int64_t> countsByOctave(const Tensor& tensor) {
  constexpr int offset = 1074;
  std::map<int, int64_t> counts;
  std::mutex mutex;
  inChunks(tensor.size(), [&](int64_t first, int64_t count) {
    Chunk values;
    readChunk(tensor, first, count, values.data());
    std::array<int32_t, offset + 1024> own{};
    for (const double value : std::span(values).first(count)) {
      if (std::isfinite(value) && value != 0) ++own[std::ilogb(value) + offset];
    }
    const std::scoped_lock lock(mutex);
    for (int bin = 0; bin < std::ssize(own); ++bin) {
      if (own[bin] > 0) counts[bin - offset] += own[bin];
    }
  });
  return counts;
}

}  // namespace

Tensor inputAsGiven(const Experiment& experiment, const std::string& name) {
  return makeProblem(withoutSchemes(experiment), DType::F64).inputs.at(name);
}

int64_t innerAxisOf(const Experiment& experiment, const std::string& name) {
  const std::vector<InputInfo> inputs = inputsOf(experiment);
  return std::ranges::find(inputs, name, &InputInfo::name)->innerAxis;
}

RangeSurvey surveyRanges(const Tensor& tensor, const std::stop_token& stop) {
  const std::map<int, int64_t> counts = countsByOctave(tensor);
  RangeSurvey survey{counts.empty() ? usualLowest : std::min(usualLowest, counts.begin()->first - 1)};
  survey.counts.resize((counts.empty() ? usualHighest : std::max(usualHighest, counts.rbegin()->first + 1)) -
                       survey.firstOctave + 1);
  double total = 0;
  for (const auto& [octave, count] : counts)
    total += static_cast<double>(survey.counts[octave - survey.firstOctave] = count);

  const Expr size = abs(input(tensor, DType::F64));
  std::vector<Wanted> wanted;
  for (const std::string_view name : floatNames.listed()) {
    const DType dtype = floatNames.parse(name);
    const Format& format = formatOf(dtype);
    if (dtype == DType::F64 || format.specials == Specials::Scale) continue;
    survey.fits.push_back(
        {dtype, std::log2(format.smallestSubnormal()), std::log2(format.smallestNormal()), std::log2(format.largest)});
    // A tie there goes to the even neighbour, which is the largest value only where all ones is NaN.
    const Expr edge = constantLike(format.largest + ulpAt(dtype, format.largest) / 2, size);
    const Expr isPast =
        apply(format.specials == Specials::NanOnly ? Primitive::Less : Primitive::LessEqual, {edge, size});
    wanted.push_back(countOf(isPast * isFinite(size)));
    wanted.push_back(countOf(apply(Primitive::LessEqual, {size, constantLike(format.smallestSubnormal() / 2, size)}) *
                             less(-size, 0)));
  }
  const std::vector<Tensor> found = evaluate(wanted, stop);
  for (size_t index = 0; index < survey.fits.size(); ++index) {
    survey.fits[index].overflowShare = shareOf(found[2 * index], total);
    survey.fits[index].flushShare = shareOf(found[2 * index + 1], total);
  }
  return survey;
}

SchemeFit tryScheme(const Tensor& tensor, const Scheme& scheme, int64_t axis, const std::stop_token& stop) {
  const Problem problem = quantizing(converted(tensor, DType::F32), scheme, axis);
  const Program program = compile(problem, problem.definition(), settle({}, {}, DType::F32));
  const std::string steps =
      joined(problem.op->forwardSteps(problem.definition()), "\n", std::mem_fn(&Statement::source));
  const Program clipping =
      compile(problem, recipeOf(*problem.op, {Formula{steps + "\ny = clipped"}}), program.arithmetic);
  const Expr& y = program.valueOf(0);
  const Expr flushed = equal(y, 0) * equal(equal(program.scope.at("x").tensor(), 0), 0);
  const auto found = evaluate(
      {{y, DType::F32}, {program.valueOf(1), DType::F32}, countOf(clipping.valueOf(0)), countOf(flushed)}, stop);
  const int64_t blocks = aligned(found[1].shape(), 1).back();
  const auto size = static_cast<double>(tensor.size());
  return {momentsBetween(found[0], problem.first()), shareOf(found[2], size), shareOf(found[3], size),
          found[1].reshaped({found[1].size() / std::max<int64_t>(blocks, 1), blocks})};
}

}  // namespace ulp
