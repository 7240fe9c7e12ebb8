#include <bit>
#include <utility>

#include "engine/cpu/kernels.hpp"
#include "engine/graph/scalar.hpp"

namespace ulp {
namespace {

template <class T, Primitive Operation>
void arithmetic(const Call& call) {
  constexpr int arity = std::max(infoOf(Operation).arity, 1);
  auto* out = reinterpret_cast<T*>(call.out);
  for (int64_t i = 0; i < call.count; ++i) {
    const auto operand = [&](int index) { return *call.in[std::min(index, arity - 1)].at<T>(i); };
    out[i] = applyScalar<T>(Operation, operand(0), operand(1), operand(2), call.rate);
  }
}

template <class T, class From>
void convert(const Call& call) {
  auto* out = reinterpret_cast<T*>(call.out);
  for (int64_t i = 0; i < call.count; ++i) out[i] = static_cast<T>(*call.in[0].at<From>(i));
}

template <class T, Primitive Operation>
void joinPairs(const Call& call) {
  const int64_t group = call.in[1].mask + 1;
  auto* out = reinterpret_cast<T*>(call.out);
  for (int64_t i = 0; i < call.count; ++i) {
    const T* pair = call.in[0].at<T>(i + (i & -group));
    out[i] = applyScalar<T>(Operation, pair[0], pair[group], 0);
  }
}

template <class T, Primitive Operation, int Stride = 1>
[[gnu::always_inline]] inline T joinedFrom(const T* lane) {
  if constexpr (Stride == blockLength) {
    return *lane;
  } else {
    const T low = joinedFrom<T, Operation, 2 * Stride>(lane);
    const T high = joinedFrom<T, Operation, 2 * Stride>(lane + Stride);
    if constexpr (Operation == Primitive::Add) return low + high;
    return std::max(low, high);
  }
}

template <class T, Primitive Operation>
void joinLanes(const Call& call) {
  for (int64_t block = 0; block < call.count; block += blockLength) {
    const T* lanes = call.in[0].at<T>(block);
    T total = joinedFrom<T, Operation>(lanes);
    if constexpr (Operation == Primitive::Maximum) {  // apart, so that both loops are free of branches
      int nans = 0;
      for (int64_t lane = 0; lane < blockLength; ++lane) nans += std::isnan(lanes[lane]) ? 1 : 0;
      if (nans > 0) total = std::numeric_limits<T>::quiet_NaN();
    }
    std::fill_n(reinterpret_cast<T*>(call.out) + block, blockLength, total);
  }
}

/// Visits a patch along whichever direction is contiguous in memory.
template <class Visit>
void forEachElement(const Patch& patch, Visit visit) {
  const auto at = [&](int64_t row, int64_t column) {
    visit(row * patch.tileRowStride + column, row * patch.rowStride + column * patch.columnStride);
  };
  if (patch.rowStride == 1 && patch.rows > 4) {
    for (int64_t column = 0; column < patch.columns; ++column) {
      for (int64_t row = 0; row < patch.rows; ++row) at(row, column);
    }
    return;
  }
  for (int64_t row = 0; row < patch.rows; ++row) {
    for (int64_t column = 0; column < patch.columns; ++column) at(row, column);
  }
}

template <class T, class Stored>
void loadNative(const Patch& patch) {
  auto* tile = reinterpret_cast<T*>(patch.tile);
  const auto* memory = reinterpret_cast<const Stored*>(patch.memory);
  forEachElement(patch, [=](int64_t inTile, int64_t inMemory) { tile[inTile] = static_cast<T>(memory[inMemory]); });
}

template <class T, class Stored>
void storeNative(const Patch& patch) {
  const auto* tile = reinterpret_cast<const T*>(patch.tile);
  auto* memory = reinterpret_cast<Stored*>(patch.memory);
  forEachElement(patch,
                 [=](int64_t inTile, int64_t inMemory) { memory[inMemory] = static_cast<Stored>(tile[inTile]); });
}

template <DType Dtype, class Bits>
const float* decodingTable() {
  static const auto table = [] {
    std::vector<float> values(size_t{1} << (8 * sizeof(Bits)));
    for (size_t bits = 0; bits < values.size(); ++bits) {
      values[bits] = static_cast<float>(
          readElement(Dtype, std::bit_cast<std::array<std::byte, sizeof(Bits)>>(static_cast<Bits>(bits)).data()));
    }
    return values;
  }();
  return table.data();
}

template <class T, DType Dtype, class Bits>
void loadEncoded(const Patch& patch) {
  auto* tile = reinterpret_cast<T*>(patch.tile);
  const auto* memory = reinterpret_cast<const Bits*>(patch.memory);
  const float* table = decodingTable<Dtype, Bits>();
  forEachElement(patch, [=](int64_t inTile, int64_t inMemory) { tile[inTile] = table[memory[inMemory]]; });
}

template <class T, DType Dtype>
void storeEncoded(const Patch& patch) {
  const auto* tile = reinterpret_cast<const T*>(patch.tile);
  const int bytes = bytesOf(Dtype);
  forEachElement(patch, [&](int64_t inTile, int64_t inMemory) {
    writeElement(Dtype, patch.memory + inMemory * bytes, static_cast<double>(tile[inTile]));
  });
}

template <class T>
Kernels kernelsOf() {
  Kernels kernels;
  [&]<size_t... Index>(std::index_sequence<Index...> /*unused*/) {
    ((kernels.arithmetic[Index] = arithmetic<T, static_cast<Primitive>(Index)>), ...);
  }
  (std::make_index_sequence<static_cast<size_t>(Primitive::Copy) + 1>());
  kernels.convert[static_cast<size_t>(DType::F64)] = convert<T, double>;
  kernels.convert[static_cast<size_t>(DType::F32)] = convert<T, float>;
  kernels.convert[static_cast<size_t>(DType::Extended)] = convert<T, long double>;
  kernels.joinGroups = {{{joinPairs<T, Primitive::Add>}, {joinPairs<T, Primitive::Maximum>}}};
  kernels.joinLanes = {joinLanes<T, Primitive::Add>, joinLanes<T, Primitive::Maximum>};
  kernels.load = {loadNative<T, double>,
                  loadNative<T, float>,
                  loadEncoded<T, DType::F16, uint16_t>,
                  loadEncoded<T, DType::BF16, uint16_t>,
                  loadEncoded<T, DType::E4M3, uint8_t>,
                  loadEncoded<T, DType::E5M2, uint8_t>,
                  loadEncoded<T, DType::Bool, uint8_t>,
                  loadNative<T, int32_t>,
                  loadNative<T, long double>};
  kernels.store = {storeNative<T, double>,       storeNative<T, float>,         storeEncoded<T, DType::F16>,
                   storeEncoded<T, DType::BF16>, storeEncoded<T, DType::E4M3>,  storeEncoded<T, DType::E5M2>,
                   storeEncoded<T, DType::Bool>, storeEncoded<T, DType::Index>, storeNative<T, long double>};
  return kernels;
}

}  // namespace

Kernels scalarKernels(DType carrier) {
  if (carrier == DType::F32) return kernelsOf<float>();
  return carrier == DType::F64 ? kernelsOf<double>() : kernelsOf<long double>();
}

}  // namespace ulp
