#include "engine/cpu/fused_loop.hpp"

#include "engine/cpu/vector_builder.hpp"
#include "engine/graph/literal.hpp"

namespace ulp {
namespace {

constexpr int64_t cachedBytes = 1 << 20;  // about a core's own cache

}  // namespace

LoopMaker::LoopMaker(const Stage& stage, const Tiling& tiling, const std::vector<Buffer>& buffers)
    : stage_(stage),
      tiling_(tiling),
      buffers_(buffers),
      enabled_(stage.slices() * stage.length() >= leastFusedElements && canCompileLoops()) {}

bool LoopMaker::isDirect(const Access& access) const {
  const int64_t along = access.positionStrides.back();
  const int64_t across = access.sliceStrides.back();
  const bool fitsInstruction = std::max(std::abs(along), std::abs(across)) < 1 << 23;
  const bool inOneRun = tiling_.sliceRun == stage_.sliceExtents.back() &&
                        (stage_.positionExtents.size() == 1 || stage_.positionExtents.back() % tiling_.tileLength == 0);
  return (tiling_.alongSlices ? along : across) == 1 && fitsInstruction && inOneRun;
}

bool LoopMaker::canFuse(int instruction) const {
  const Instruction& own = stage_.instructions[instruction];
  if (!enabled_ || own.dtype == DType::Extended) return false;
  if (isPeriodic(own.primitive)) return false;  // its table of digits would take every register
  if (own.primitive == Primitive::Input)
    return !own.perSlice && isDirect(*own.access) && canLoad(buffers_[own.access->buffer].dtype);
  if (own.primitive != Primitive::Cast)
    return own.primitive == Primitive::Copy || familyOf(own.primitive) == Family::Arithmetic;
  const DType from = stage_.instructions[own.operands[0]].dtype;
  return from != DType::Extended && !(carrierOf(from) == DType::F64 && isNarrow(own.dtype));  // that would round twice
}

VectorProgram::Stream LoopMaker::tensorStream(const Access& access, bool writes) const {
  const Buffer& buffer = buffers_[access.buffer];
  const int64_t bytes = bytesOf(buffer.dtype);
  const int64_t block = blockLength * bytes;
  const int64_t across = access.sliceStrides.back() * bytes;
  VectorProgram::Stream stream{buffer.dtype, block,
                               tiling_.alongSlices ? across : access.positionStrides.back() * bytes};
  const auto isAligned = [&](int64_t stride) { return stride == 1 || stride * bytes % 64 == 0; };
  stream.bypassCache = writes && buffer.size * bytes >= uncachedBytes && access.offset == 0 &&
                       (!tiling_.turnsLoops() || bytes >= 4) && std::ranges::all_of(access.sliceStrides, isAligned) &&
                       std::ranges::all_of(access.positionStrides, isAligned);
  if (!writes && buffer.size * bytes > cachedBytes) stream.lookAhead = lookAhead(stream.rowStride);
  if (tiling_.turnsLoops()) std::swap(stream.blockStride, stream.rowStride);
  return stream;
}

/// The processor fetches ahead only what a loop is running through, and a long body runs too slowly for even that.
int64_t LoopMaker::lookAhead(int64_t rowStride) const {
  constexpr int64_t page = 4096;
  if (!tiling_.alongSlices) return std::abs(rowStride) > page / 8 ? 8 * rowStride : page;
  const int64_t nextJob = tiling_.width * rowStride;
  return stage_.passes() > 2 && std::abs(nextJob) < cachedBytes / 4 ? nextJob : page;
}

VectorProgram::Stream LoopMaker::scratchStream(int instruction, bool perSliceLoop) const {
  const Instruction& own = stage_.instructions[instruction];
  const DType carrier = carrierOf(own.dtype);
  const int64_t block = blockLength * bytesOf(carrier);
  if (perSliceLoop)
    return tiling_.alongSlices ? VectorProgram::Stream{carrier, 0, block, true} : VectorProgram::Stream{carrier, block};
  const int64_t perPosition = own.perSlice ? 0 : tiling_.width * bytesOf(carrier);
  VectorProgram::Stream stream = tiling_.alongSlices ? VectorProgram::Stream{carrier, perPosition * blockLength, block}
                                                     : VectorProgram::Stream{carrier, block, perPosition};
  if (tiling_.turnsLoops()) std::swap(stream.blockStride, stream.rowStride);
  stream.uniform = tiling_.alongSlices && stream.blockStride == 0;
  return stream;
}

FusedLoop LoopMaker::make(const std::vector<int>& instructions, const std::function<bool(int)>& needed,
                          const std::function<bool(int)>& inScratch, bool ragged) const {
  using Real = VectorBuilder::Real;
  const Instruction& first = stage_.instructions[instructions[0]];
  const bool wide = carrierOf(first.dtype) == DType::F64;
  VectorBuilder builder(instructionSet() == InstructionSet::Avx512, wide);
  FusedLoop loop;
  std::map<int, Real> values;
  const auto valueOf = [&](int index) {
    if (const auto known = values.find(index); known != values.end()) return known->second;
    const Instruction& own = stage_.instructions[index];
    if (own.primitive == Primitive::Constant)
      return builder.splat(static_cast<double>(valueIn(own.dtype, std::get<Literal>(own.detail))));
    const bool direct = own.primitive == Primitive::Input && canFuse(index) &&
                        (!inScratch(index) || std::ranges::contains(instructions, index));
    loop.ports.push_back({index, direct ? &*own.access : nullptr});
    return values
        .emplace(index, builder.load(direct ? tensorStream(*own.access, false) : scratchStream(index, first.perSlice)))
        .first->second;
  };

  for (const int index : instructions) {
    const Instruction& own = stage_.instructions[index];
    const auto operand = [&](size_t number) {
      return valueOf(own.operands[std::min(number, own.operands.size() - 1)]);
    };
    const auto* rate = std::get_if<Rate>(&own.detail);
    const Real exact =
        own.operands.empty()
            ? valueOf(index)
            : std::apply(
                  [&](auto... in) { return builder.apply(own.primitive, in..., rate != nullptr ? *rate : Rate()); },
                  std::array{operand(0), operand(1), operand(2)});
    const bool narrows = own.primitive == Primitive::Cast
                             ? !fitsIn(stage_.instructions[own.operands[0]].dtype, own.dtype)
                             : needsRounding(own.primitive);
    const Real value =
        values.insert_or_assign(index, narrows && isNarrow(own.dtype) ? builder.rounded(exact, own.dtype) : exact)
            .first->second;

    const auto store = std::ranges::find(stage_.stores, index, &Store::instruction);
    const bool stored = store != stage_.stores.end() && !own.perSlice;
    const bool direct =
        stored && !ragged && isDirect(store->access) && canStore(buffers_[store->access.buffer].dtype, wide);
    if (direct) {
      loop.ports.push_back({index, &store->access, true});
      builder.store(tensorStream(store->access, true), exact);
    } else if (stored) {
      loop.unstored.push_back(index);
    }
    if (needed(index) || (store != stage_.stores.end() && !direct)) {
      loop.ports.push_back({index, nullptr, true});
      builder.store(scratchStream(index, first.perSlice),
                    needed(index) || own.perSlice ? value : exact);  // a store rounds
    }
  }
  loop.code = compileLoop(builder.program());
  return loop;
}

}  // namespace ulp
