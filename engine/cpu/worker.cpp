#include "engine/cpu/worker.hpp"

#include <cstring>

#include "engine/graph/literal.hpp"

namespace ulp {
namespace {

constexpr int64_t leastWholePositions = 64;

template <class Enum>
size_t indexOf(Enum value) {
  return static_cast<size_t>(value);
}

template <class T>
void spreadFirstLanes(std::byte* out, const std::byte* in, int64_t count) {
  for (int64_t block = 0; block < count; block += blockLength) {
    std::fill_n(reinterpret_cast<T*>(out) + block, blockLength, T{reinterpret_cast<const T*>(in)[block]});
  }
}

}  // namespace

Worker::Worker(const Stage& stage, const Schedule& schedule, const KernelSet& kernels,
               const std::vector<Tensor>& buffers)
    : stage_(stage),
      schedule_(schedule),
      tiling_(schedule.tiling),
      kernels_(kernels),
      buffers_(buffers),
      scratch_(allocate(schedule.bytes)) {
  std::memset(scratch_.get(), 0, schedule.bytes);  // padding is computed on too, and stale subnormals would be slow
  for (int index = 0; index < std::ssize(stage.instructions); ++index) {
    const Instruction& instruction = stage.instructions[index];
    elementBytes_.push_back(bytesOf(carrierOf(instruction.dtype)));
    values_.push_back({at(schedule.registers[index].offset), instruction.perSlice ? tiling_.perSliceSize() - 1 : -1});
    if (schedule.registers[index].kept) kept_.push_back(index);
    const Primitive primitive = instruction.primitive;
    const bool rounds = isNarrow(instruction.dtype) && needsRounding(primitive);
    const bool plain = familyOf(primitive) == Family::Arithmetic && primitive != Primitive::Charge && !rounds;
    plainKernels_.push_back(plain ? kernels[instruction.dtype].arithmetic[indexOf(primitive)] : nullptr);
    inCarrier_.push_back(primitive == Primitive::Input &&
                         buffers[instruction.access->buffer].dtype() == carrierOf(instruction.dtype));
  }
  for (const int index : schedule.constants) {
    const Instruction& constant = stage.instructions[index];
    kernels[constant.dtype].fill(registerOf(index, 0), tiling_.perSliceSize(),
                                 valueIn(constant.dtype, std::get<Literal>(constant.detail)));
    values_[index].mask = blockLength - 1;
  }
}

std::byte* Worker::registerOf(int index, int64_t tileNumber) const {
  const Schedule::Register& place = schedule_.registers[index];
  return at(place.offset + (place.kept ? tileNumber * tiling_.tileLength * tiling_.width * elementBytes_[index] : 0));
}

void Worker::run(int64_t job, const std::stop_token& stop) {
  const int64_t segment = segments_ == 1 ? 0 : job % segments_;
  const int64_t bundle = segments_ == 1 ? job : job / segments_;
  const int64_t run = bundle < jobsPerRun_ ? 0 : bundle / jobsPerRun_;
  const int64_t inRun = (bundle - run * jobsPerRun_) * tiling_.width;
  const int64_t firstSlice = run * tiling_.sliceRun + inRun;
  const int64_t slices = std::min(tiling_.width, tiling_.sliceRun - inRun);
  const int64_t begin = segment * tiling_.jobLength;
  const int64_t end = std::min(begin + tiling_.jobLength, length_);
  lastTile_ = (end - begin - 1) >> std::countr_zero(static_cast<uint64_t>(tiling_.tileLength));
  const Tile perSlice{stage_, tiling_, firstSlice, slices, 0, 1};

  for (const Schedule::Pass& pass : schedule_.passes) {
    for (const Schedule::Step& step : pass.perSlice) {
      if (step.fused) {
        tiling_.alongSlices ? runLoop(step.loops[0], perSlice, 0, 1, slices)
                            : runLoop(step.loops[0], perSlice, 0, tiling_.width / blockLength, 1);
        continue;
      }
      const int index = step.instructions[0];
      execute(index, perSlice, registerOf(index, 0));
      if (stage_.instructions[index].access && tiling_.alongSlices) spread(index, registerOf(index, 0));
    }
    for (int64_t number = 0; number <= lastTile_ && !pass.perTile.empty(); ++number) {
      const int64_t first = begin + number * tiling_.tileLength;
      runTile(pass, {stage_, tiling_, firstSlice, slices, first, std::min(tiling_.tileLength, end - first)}, number);
      if (number % 1024 == 0) throwIfStopped(stop);
    }
  }
  for (const Store& output : stage_.stores) {
    if (stage_.instructions[output.instruction].perSlice && stage_.kind != StageKind::Segments)
      store(output.instruction, perSlice, values_[output.instruction].data);
  }
}

void Worker::spread(int index, const std::byte* from) const {
  std::byte* out = registerOf(index, 0);
  const int64_t count = tiling_.perSliceSize();
  const DType carrier = carrierOf(stage_.instructions[index].dtype);
  if (carrier == DType::F32) spreadFirstLanes<float>(out, from, count);
  if (carrier == DType::F64) spreadFirstLanes<double>(out, from, count);
  if (carrier == DType::Extended) spreadFirstLanes<long double>(out, from, count);
}

inline bool Worker::readInPlace(int index, const Tile& tile) {
  if (!inCarrier_[index]) return false;
  const Access& access = *stage_.instructions[index].access;
  const auto offset = tile.contiguousOffset(access);
  if (offset) values_[index].data = buffers_[access.buffer].storage() + *offset * elementBytes_[index];
  return offset.has_value();
}

std::byte* Worker::placeInOutput(int index, const Tile& tile) const {
  const Schedule::Register& place = schedule_.registers[index];
  if (place.store == nullptr || place.kept) return nullptr;
  const Tensor& buffer = buffers_[place.store->access.buffer];
  if (buffer.dtype() != carrierOf(buffer.dtype()) || std::cmp_greater_equal(buffer.storageBytes(), uncachedBytes))
    return nullptr;
  const auto offset = tile.contiguousOffset(place.store->access);
  return offset ? buffer.storage() + *offset * elementBytes_[index] : nullptr;
}

inline void Worker::runLoop(const FusedLoop& loop, const Tile& tile, int64_t number, int64_t blocks, int64_t rows,
                            int64_t skipped) {
  starts_.resize(std::max(starts_.size(), loop.ports.size()));
  const std::byte** start = starts_.data();
  for (const FusedLoop::Port& port : loop.ports) {
    if (port.access != nullptr) {
      const Tensor& buffer = buffers_[port.access->buffer];
      *start++ = buffer.storage() + tile.startOf(*port.access) * bytesOf(buffer.dtype());
      continue;
    }
    if (port.writes) values_[port.instruction].data = registerOf(port.instruction, number);
    const Operand& value = values_[port.instruction];
    *start++ = value.data + (value.mask < 0 ? skipped * elementBytes_[port.instruction] : 0);
  }
  loop.code.run(starts_.data(), blocks, rows);
}

void Worker::runFused(const Schedule::Step& step, const Tile& tile, int64_t number, int64_t skipped) {
  // Only whole blocks go straight to a tensor, so a long tile's ragged end is taken apart from them.
  const int64_t whole = tile.positions & -blockLength;
  if (tiling_.alongSlices && whole != tile.positions && whole >= leastWholePositions &&
      step.loops[0].unstored.size() < step.loops[1].unstored.size()) {
    runFused(step, {stage_, tiling_, tile.firstSlice, tile.slices, tile.firstPosition, whole}, number);
    return runFused(step,
                    {stage_, tiling_, tile.firstSlice, tile.slices, tile.firstPosition + whole, tile.positions - whole},
                    number, tiling_.indexOf(0, whole));
  }
  const int64_t inBlocks = tiling_.alongSlices ? tile.positions : tile.slices;
  const int64_t blocks = divideUp(inBlocks, blockLength);
  const int64_t rows = tiling_.alongSlices ? tile.slices : tile.positions;
  const FusedLoop& loop = step.loops[inBlocks % blockLength == 0 ? 0 : 1];
  tiling_.turnsLoops() ? runLoop(loop, tile, number, rows, blocks, skipped)
                       : runLoop(loop, tile, number, blocks, rows, skipped);
  for (const int index : loop.unstored) store(index, tile, values_[index].data + skipped * elementBytes_[index]);
}

void Worker::runTile(const Schedule::Pass& pass, const Tile& tile, int64_t number) {
  for (const int index : kept_) {
    if (!readInPlace(index, tile)) values_[index].data = registerOf(index, number);
  }
  for (const Schedule::Step& step : pass.perTile) {
    if (step.fused) {
      runFused(step, tile, number);
      continue;
    }
    const int index = step.instructions[0];
    const Instruction& instruction = stage_.instructions[index];
    const Schedule::Register& place = schedule_.registers[index];
    if (instruction.perSlice) {
      accumulate(index, tile, number);
      continue;
    }
    if (!readInPlace(index, tile)) {
      std::byte* direct = placeInOutput(index, tile);
      std::byte* out = direct != nullptr ? direct : registerOf(index, number);
      values_[index].data = out;
      execute(index, tile, out);
      if (direct != nullptr) continue;
    }
    if (place.store != nullptr) store(index, tile, values_[index].data);
  }
  for (size_t state = 0; state < stage_.nextStates.size(); ++state) {
    const int next = stage_.nextStates[state];
    std::memcpy(registerOf(stage_.stores[state].instruction, 0), values_[next].data,
                tiling_.width * elementBytes_[next]);
  }
}

inline void Worker::execute(int index, const Tile& tile, std::byte* out) {
  const Instruction& instruction = stage_.instructions[index];
  const std::vector<int>& operands = instruction.operands;
  const auto operand = [&](size_t number) { return number < operands.size() ? values_[operands[number]] : Operand(); };
  const Call call{out,
                  {operand(0), operand(1), operand(2)},
                  instruction.perSlice ? tiling_.perSliceSize() : tiling_.sizeOf(tile.positions),
                  instruction.dtype};
  plainKernels_[index] != nullptr ? plainKernels_[index](call) : executeSpecial(index, tile, call);
}

void Worker::executeSpecial(int index, const Tile& tile, Call call) {
  const Instruction& instruction = stage_.instructions[index];
  const Kernels& kernels = kernels_[instruction.dtype];
  std::byte* out = call.out;
  switch (instruction.primitive) {
    case Primitive::Input: {
      const Mover load = kernels.load[packingOf(buffers_[instruction.access->buffer].dtype())];
      return move(load, tile, *instruction.access, out, elementBytes_[index]);
    }
    case Primitive::Position:
      return tile.forEachPart(*instruction.access, [&](const Tile::Part& part) {
        for (int64_t row = 0; row < part.rows; ++row) {
          kernels.ramp(reinterpret_cast<double*>(out) + part.index + row * part.tileRowStride, part.columns,
                       static_cast<double>(part.offset + row * part.rowStride), static_cast<double>(part.columnStride));
        }
      });
    case Primitive::Slot:
    case Primitive::Copy: return kernels.arithmetic[indexOf(Primitive::Copy)](call);
    case Primitive::Cast: return convert(instruction, call);
    case Primitive::Gather: return gather(instruction, tile, call);
    case Primitive::Scatter: return scatter(instruction, tile, call);
    case Primitive::Observe: {
      std::array<Operand, 8> operands;
      std::ranges::transform(instruction.operands, operands.begin(), [&](int operand) { return values_[operand]; });
      return std::get<Observer*>(instruction.detail)
          ->observe(tile, *instruction.access, std::span(operands).first(instruction.operands.size()));
    }
    case Primitive::Charge: call.rate = std::get<Rate>(instruction.detail); break;
    default: break;
  }
  compute(instruction.dtype, kernels.arithmetic[indexOf(instruction.primitive)], call);
}

void Worker::compute(DType dtype, Kernel kernel, const Call& call) const {
  kernel(call);
  if (isNarrow(dtype))
    kernels_[dtype].arithmetic[indexOf(Primitive::Cast)]({call.out, {{{call.out}}}, call.count, dtype});
}

void Worker::convert(const Instruction& instruction, Call call) const {
  const DType from = stage_.instructions[instruction.operands[0]].dtype;
  const DType to = instruction.dtype;
  const bool sameCarrier = carrierOf(from) == carrierOf(to);
  if (isNarrow(to) && !fitsIn(from, to)) {  // in the operand's carrier, so that it rounds only once
    std::byte* rounded = sameCarrier ? call.out : at(schedule_.spare);
    kernels_[from].arithmetic[indexOf(Primitive::Cast)]({rounded, call.in, call.count, to});
    if (sameCarrier) return;
    call.in[0] = {rounded};
  }
  (sameCarrier ? kernels_[to].arithmetic[indexOf(Primitive::Copy)]
               : kernels_[to].convert[packingOf(carrierOf(from))])(call);
}

void Worker::move(Mover mover, const Tile& tile, const Access& access, std::byte* data, int elementBytes,
                  int64_t extra) const {
  const Tensor& buffer = buffers_[access.buffer];
  const int bytes = bytesOf(buffer.dtype());
  const bool large = std::cmp_greater_equal(buffer.storageBytes(), uncachedBytes);
  tile.forEachPart(access, [&](const Tile::Part& part) {
    mover({data + part.index * elementBytes, buffer.storage() + (part.offset + extra) * bytes, part.rows, part.columns,
           part.tileRowStride, part.rowStride, part.columnStride, buffer.dtype(), large});
  });
}

void Worker::store(int index, const Tile& tile, const std::byte* data, int64_t layer) const {
  const Access& access = schedule_.registers[index].store->access;
  const Mover mover = kernels_[stage_.instructions[index].dtype].store[packingOf(buffers_[access.buffer].dtype())];
  move(mover, tile, access, const_cast<std::byte*>(data), elementBytes_[index], layer * access.extraStride);
}

}  // namespace ulp
