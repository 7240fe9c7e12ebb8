// A worker's gathers and scatters.

#include <cstring>

#include "engine/cpu/worker.hpp"

namespace ulp {

template <class Visit>
void Worker::forEachPlace(const Instruction& instruction, const Tile& tile, Call call, Visit visit) const {
  const Access& access = *instruction.access;
  call.out = at(schedule_.places);
  kernels_[DType::F64].steps(call, access.extraStride, access.extraExtent - 1);
  tile.forEachPart(access, [visit, steps = reinterpret_cast<const int32_t*>(call.out)](const Tile::Part part) {
    for (int64_t row = 0; row < part.rows; ++row) {
      int64_t place = part.offset + row * part.rowStride;
      const int64_t first = part.index + row * part.tileRowStride;
#pragma GCC unroll 4
      for (int64_t i = first; i < first + part.columns; ++i, place += part.columnStride) visit(i, place + steps[i]);
    }
  });
}

void Worker::gather(const Instruction& instruction, const Tile& tile, const Call& call) const {
  const Tensor& buffer = buffers_[instruction.access->buffer];
  const bool converts = buffer.dtype() != carrierOf(instruction.dtype);
  std::byte* picked = converts ? at(schedule_.spare) : call.out;
  const auto pick = [&]<class Word>(Word* out) {
    forEachPlace(instruction, tile, call,
                 [out, source = reinterpret_cast<const Word*>(buffer.storage())](int64_t i, int64_t place) {
                   out[i] = source[place];
                 });
  };
  switch (bytesOf(buffer.dtype())) {
    case 1: pick(reinterpret_cast<uint8_t*>(picked)); break;
    case 2: pick(reinterpret_cast<uint16_t*>(picked)); break;
    case 4: pick(reinterpret_cast<uint32_t*>(picked)); break;
    case 8: pick(reinterpret_cast<uint64_t*>(picked)); break;
    default: pick(reinterpret_cast<long double*>(picked));
  }
  if (converts)
    kernels_[instruction.dtype].load[packingOf(buffer.dtype())](
        {call.out, picked, 1, call.count, 0, 0, 1, buffer.dtype()});
}

void Worker::scatter(const Instruction& instruction, const Tile& tile, const Call& call) const {
  const Tensor& buffer = buffers_[instruction.access->buffer];
  const DType dtype = buffer.dtype();
  const auto addAll = [&]<class Target, class Term>(Target* target, Term /*unused*/) {
    forEachPlace(instruction, tile, call, [target, terms = call.in[1]](int64_t i, int64_t place) {
      target[place] += static_cast<Target>(*terms.at<Term>(i));
    });
  };
  if (dtype == DType::F32) return addAll(reinterpret_cast<float*>(buffer.storage()), 0.0F);
  if (dtype == DType::F64) return addAll(reinterpret_cast<double*>(buffer.storage()), 0.0);
  if (dtype == DType::Index) return addAll(reinterpret_cast<int32_t*>(buffer.storage()), 0.0);
  if (dtype == DType::Extended) return addAll(reinterpret_cast<long double*>(buffer.storage()), 0.0L);
  forEachPlace(instruction, tile, call, [&](int64_t i, int64_t place) {
    std::byte* target = buffer.storage() + place * bytesOf(dtype);
    writeElement(dtype, target, readElement(dtype, target) + *call.in[1].at<float>(i));
  });
}

}  // namespace ulp
