#include "engine/cpu/worker.hpp"

#include <cstring>

#include "engine/graph/literal.hpp"

namespace ulp {
namespace {

template <class Enum>
size_t indexOf(Enum value) {
  return static_cast<size_t>(value);
}

void fill(DType carrier, std::byte* data, int64_t count, long double value) {
  if (carrier == DType::F32) std::fill_n(reinterpret_cast<float*>(data), count, static_cast<float>(value));
  if (carrier == DType::F64) std::fill_n(reinterpret_cast<double*>(data), count, static_cast<double>(value));
  if (carrier == DType::Extended) std::fill_n(reinterpret_cast<long double*>(data), count, value);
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
    fill(carrierOf(constant.dtype), registerOf(index, 0), tiling_.perSliceSize(),
         valueIn(constant.dtype, std::get<Literal>(constant.detail)));
    values_[index].mask = blockLength - 1;
  }
}

int64_t Worker::jobCount(const Stage& stage, const Tiling& tiling) {
  return divideUp(stage.slices(), tiling.width) * divideUp(stage.length(), tiling.jobLength);
}

std::byte* Worker::registerOf(int index, int64_t tileNumber) const {
  const Schedule::Register& place = schedule_.registers[index];
  return at(place.offset + (place.kept ? tileNumber * tiling_.tileLength * tiling_.width * elementBytes_[index] : 0));
}

void Worker::run(int64_t job, const std::stop_token& stop) {
  const int64_t segment = segments_ == 1 ? 0 : job % segments_;
  const int64_t firstSlice = (segments_ == 1 ? job : job / segments_) * tiling_.width;
  const int64_t slices = std::min(tiling_.width, slices_ - firstSlice);
  const int64_t begin = segment * tiling_.jobLength;
  const int64_t end = std::min(begin + tiling_.jobLength, length_);
  const int64_t tiles = divideUp(end - begin, tiling_.tileLength);
  const Tile perSlice{stage_, tiling_, firstSlice, slices, 0, 1};

  for (const Schedule::Pass& pass : schedule_.passes) {
    for (const Schedule::Step& step : pass.perSlice) {
      if (step.fused) {
        tiling_.alongSlices ? runLoop(step.loops[0], perSlice, 0, 1, slices)
                            : runLoop(step.loops[0], perSlice, 0, tiling_.width / blockLength, 1);
        continue;
      }
      const int index = step.instructions[0];
      const Instruction& instruction = stage_.instructions[index];
      if (familyOf(instruction.primitive) == Family::Reduction) {
        finishReduction(index, tiles);
        continue;
      }
      execute(index, perSlice, registerOf(index, 0));
      const bool fromMemory = instruction.primitive == Primitive::Input || instruction.primitive == Primitive::Position;
      if (fromMemory) spread(index, registerOf(index, 0));
    }
    for (int64_t number = 0; number < tiles && !pass.perTile.empty(); ++number) {
      const int64_t first = begin + number * tiling_.tileLength;
      runTile(pass, {stage_, tiling_, firstSlice, slices, first, std::min(tiling_.tileLength, end - first)}, number);
      if (number % 1024 == 0) throwIfStopped(stop);
    }
  }
  for (const Store& output : stage_.stores) {
    if (stage_.instructions[output.instruction].perSlice) store(output.instruction, perSlice, segment);
  }
}

void Worker::spread(int index, const std::byte* from) const {
  std::byte* out = registerOf(index, 0);
  const int64_t count = tiling_.perSliceSize();
  if (!tiling_.alongSlices) {
    std::memmove(out, from, count * elementBytes_[index]);
    return;
  }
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

inline void Worker::runLoop(const FusedLoop& loop, const Tile& tile, int64_t number, int64_t blocks, int64_t rows) {
  starts_.resize(std::max(starts_.size(), loop.ports.size()));
  const std::byte** start = starts_.data();
  for (const FusedLoop::Port& port : loop.ports) {
    if (port.access != nullptr) {
      const Tensor& buffer = buffers_[port.access->buffer];
      *start++ = buffer.storage() + tile.startOf(*port.access) * bytesOf(buffer.dtype());
      continue;
    }
    if (port.writes) values_[port.instruction].data = registerOf(port.instruction, number);
    *start++ = values_[port.instruction].data;
  }
  loop.code.run(starts_.data(), blocks, rows);
}

void Worker::runFused(const Schedule::Step& step, const Tile& tile, int64_t number) {
  const int64_t inBlocks = tiling_.alongSlices ? tile.positions : tile.slices;
  const int64_t blocks = divideUp(inBlocks, blockLength);
  const int64_t rows = tiling_.alongSlices ? tile.slices : tile.positions;
  const FusedLoop& loop = step.loops[inBlocks % blockLength == 0 ? 0 : 1];
  tiling_.loopsOverSlices() ? runLoop(loop, tile, number, rows, blocks) : runLoop(loop, tile, number, blocks, rows);
  for (const int index : loop.unstored) store(index, tile, 0);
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
    if (place.store != nullptr) store(index, tile, 0);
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
      const Mover load = kernels.load[indexOf(buffers_[instruction.access->buffer].dtype())];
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
    case Primitive::Gather: return gather(instruction, call);
    case Primitive::Scatter: return scatter(instruction, tile, call);
    case Primitive::Observe: {
      std::array<Operand, 8> operands;
      std::ranges::transform(instruction.operands, operands.begin(), [&](int operand) { return values_[operand]; });
      return std::get<Observer*>(instruction.detail)->observe(tile, *instruction.access, operands);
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
               : kernels_[to].convert[indexOf(carrierOf(from))])(call);
}

void Worker::move(Mover mover, const Tile& tile, const Access& access, std::byte* data, int elementBytes,
                  int64_t extra) const {
  const Tensor& buffer = buffers_[access.buffer];
  const int bytes = bytesOf(buffer.dtype());
  const bool large = std::cmp_greater_equal(buffer.storageBytes(), uncachedBytes);
  tile.forEachPart(access, [&](const Tile::Part& part) {
    mover({data + part.index * elementBytes, buffer.storage() + (part.offset + extra) * bytes, part.rows, part.columns,
           part.tileRowStride, part.rowStride, part.columnStride, large});
  });
}

void Worker::store(int index, const Tile& tile, int64_t segment) const {
  const Access& access = schedule_.registers[index].store->access;
  const Mover mover = kernels_[stage_.instructions[index].dtype].store[indexOf(buffers_[access.buffer].dtype())];
  move(mover, tile, access, const_cast<std::byte*>(values_[index].data), elementBytes_[index],
       segment * access.extraStride);
}

const int32_t* Worker::placesOf(const Instruction& instruction, Call call) const {
  const Access& access = *instruction.access;
  call.out = at(schedule_.places);
  kernels_[DType::F64].places(call, access.extraStride, access.extraExtent - 1,
                              buffers_[access.buffer].storageSize() - 1);
  return reinterpret_cast<const int32_t*>(call.out);
}

void Worker::gather(const Instruction& instruction, const Call& call) const {
  const Tensor& buffer = buffers_[instruction.access->buffer];
  const bool converts = buffer.dtype() != carrierOf(instruction.dtype);
  std::byte* picked = converts ? at(schedule_.spare) : call.out;
  const auto pick = [=, places = placesOf(instruction, call), source = buffer.storage(),
                     count = call.count](auto word) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(picked + i * sizeof word, source + places[i] * sizeof word, sizeof word);
  };
  switch (bytesOf(buffer.dtype())) {
    case 1: pick(uint8_t{}); break;
    case 2: pick(uint16_t{}); break;
    case 4: pick(uint32_t{}); break;
    case 8: pick(uint64_t{}); break;
    default: pick(0.0L);
  }
  if (converts) kernels_[instruction.dtype].load[indexOf(buffer.dtype())]({call.out, picked, 1, call.count, 0, 0, 1});
}

void Worker::scatter(const Instruction& instruction, const Tile& tile, const Call& call) const {
  const Tensor& buffer = buffers_[instruction.access->buffer];
  const DType dtype = buffer.dtype();
  const int32_t* places = placesOf(instruction, call);
  const auto addAll = [&]<class Target, class Term>(Target* target, Term /*unused*/) {
    tile.forEachRun([=, terms = call.in[2]](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; ++i) target[places[i]] += static_cast<Target>(*terms.at<Term>(i));
    });
  };
  if (dtype == DType::F32) return addAll(reinterpret_cast<float*>(buffer.storage()), 0.0F);
  if (dtype == DType::F64) return addAll(reinterpret_cast<double*>(buffer.storage()), 0.0);
  if (dtype == DType::Index) return addAll(reinterpret_cast<int32_t*>(buffer.storage()), 0.0);
  if (dtype == DType::Extended) return addAll(reinterpret_cast<long double*>(buffer.storage()), 0.0L);
  tile.forEachRun([&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) {
      std::byte* target = buffer.storage() + int64_t{places[i]} * bytesOf(dtype);
      writeElement(dtype, target, readElement(dtype, target) + *call.in[2].at<float>(i));
    }
  });
}

void Worker::combine(const Instruction& reduction, std::byte* into, const std::byte* other, int64_t count) const {
  const Kernel kernel = kernels_[reduction.dtype].arithmetic[indexOf(combinerOf(reduction.primitive))];
  compute(reduction.dtype, kernel, {into, {{{into}, {other}}}, count});
}

// Neighbouring groups are joined pairwise, within a tile and then across tiles like the carries of a counter.
void Worker::accumulate(int index, const Tile& tile, int64_t number) {
  const Instruction& reduction = stage_.instructions[index];
  const bool isMax = reduction.primitive == Primitive::Max;
  const int64_t bytes = elementBytes_[index];
  const int64_t group = tiling_.groupSize();
  const int64_t groupBytes = group * bytes;
  const std::byte* level = values_[reduction.operands[0]].data;

  // Padding is nobody's data, and a tile that is read in place has none.
  if (const int64_t gap = -tile.positions & (tiling_.lanes - 1); gap > 0) {
    for (int64_t slice = 0; slice < (tiling_.alongSlices ? tiling_.width : 1); ++slice) {
      fill(carrierOf(reduction.dtype), const_cast<std::byte*>(level) + tiling_.indexOf(slice, tile.positions) * bytes,
           tiling_.alongSlices ? gap : gap * tiling_.width, isMax ? -infinity : -0.0);
    }
  }
  const auto& joins = kernels_[reduction.dtype].joinGroups[isMax ? 1 : 0];
  int depth = std::popcount(static_cast<uint64_t>(number));
  std::byte* top = at(schedule_.registers[index].partials) + depth * groupBytes;
  for (int64_t groups = tiling_.sizeOf(tile.positions) / group; groups > 1;) {
    const bool byEight = groups % 8 == 0 && joins[1] != nullptr && !isNarrow(reduction.dtype);
    const int64_t joined = byEight ? groups / 8 : groups / 2;
    const int64_t odd = groups % 2;
    std::byte* next = joined + odd == 1 && number % 2 == 0 ? top : at(schedule_.spare);
    compute(reduction.dtype, joins[byEight ? 1 : 0], {next, {{{level}, {nullptr, group - 1}}}, joined * group});
    if (odd != 0) std::memcpy(next + joined * groupBytes, level + (groups - 1) * groupBytes, groupBytes);
    level = next;
    groups = joined + odd;
  }
  if (number % 2 == 0 && level != top) std::memcpy(top, level, groupBytes);
  for (; number % 2 == 1; number /= 2) {
    top -= groupBytes;
    combine(reduction, top, level, group);
    level = top;
  }
}

void Worker::finishReduction(int index, int64_t tiles) {
  const Instruction& reduction = stage_.instructions[index];
  const int64_t bytes = elementBytes_[index];
  const int64_t group = tiling_.groupSize();
  std::byte* total = at(schedule_.registers[index].partials);
  for (int64_t depth = std::popcount(static_cast<uint64_t>(tiles)) - 1; depth > 0; --depth) {
    combine(reduction, total + (depth - 1) * group * bytes, total + depth * group * bytes, group);
  }
  if (tiling_.alongSlices && !isNarrow(reduction.dtype)) {
    return kernels_[reduction.dtype].joinLanes[reduction.primitive == Primitive::Max ? 1 : 0](
        {registerOf(index, 0), {{{total}}}, group});
  }
  // Lanes are joined by halves. Along slices the upper lanes compute rubbish, which nobody reads.
  for (int64_t half = tiling_.lanes / 2; half > 0; half /= 2) {
    const int64_t distance = tiling_.alongSlices ? half : half * tiling_.width;
    combine(reduction, total, total + distance * bytes, tiling_.alongSlices ? group : distance);
  }
  spread(index, total);
}

}  // namespace ulp
