#include <bit>
#include <mutex>
#include <utility>

#include "engine/cpu/kernels.hpp"
#include "engine/graph/scalar.hpp"

namespace ulp {
namespace {

template <class T, Primitive Operation>
[[gnu::flatten]] void arithmetic(const Call& given) {
  constexpr int arity = std::max(infoOf(Operation).arity, 1);
  const Call call = given;  // a copy, which no store can alias
  auto* out = reinterpret_cast<T*>(call.out);
  for (int64_t i = 0; i < call.count; ++i) {
    const auto operand = [&](int index) -> const T& { return *call.in[std::min(index, arity - 1)].at<T>(i); };
    out[i] = applyScalar<T>(Operation, operand(0), operand(1), operand(2), call.rate);
  }
}

template <class T, class From>
void convert(const Call& call) {
  auto* out = reinterpret_cast<T*>(call.out);
  for (int64_t i = 0; i < call.count; ++i) out[i] = static_cast<T>(*call.in[0].at<From>(i));
}

template <class T, Primitive Operation, unsigned Radix>
T treeOf(const T* first, int64_t group) {
  if constexpr (Radix == 1) {
    return *first;
  } else {
    constexpr unsigned half = std::bit_floor(Radix - 1);
    return applyScalar<T>(Operation, treeOf<T, Operation, half>(first, group),
                          treeOf<T, Operation, Radix - half>(first + half * group, group), 0);
  }
}

template <class T, Primitive Operation, unsigned Radix>
[[gnu::flatten]] void joinGroups(const Call& call) {
  const int64_t group = call.in[1].mask + 1;
  for (int64_t i = 0; i < call.count; ++i)
    reinterpret_cast<T*>(call.out)[i] =
        treeOf<T, Operation, Radix>(call.in[0].at<T>(i + (i & -group) * (Radix - 1)), group);
}

template <class T, Primitive Operation>
[[gnu::flatten]] void joinLanes(const Call& call) {
  std::array<T, blockLength> lanes;
  for (int64_t block = 0; block < call.count; block += blockLength) {
    std::copy_n(call.in[0].at<T>(block), blockLength, lanes.begin());
    for (int64_t half = blockLength / 2; half > 0; half /= 2) {
      for (int64_t lane = 0; lane < half; ++lane)
        lanes[lane] = applyScalar<T>(Operation, lanes[lane], lanes[lane + half], 0);
    }
    std::fill_n(reinterpret_cast<T*>(call.out) + block, blockLength, lanes[0]);
  }
}

template <class T>
void fill(std::byte* out, int64_t count, long double value) {
  std::fill_n(reinterpret_cast<T*>(out), count, static_cast<T>(value));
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

template <class Bits>
const float* decodingTable(DType dtype) {
  static std::array<std::pair<std::once_flag, std::vector<float>>, formats.size()> tables;
  auto& [made, values] = tables[static_cast<size_t>(dtype)];
  std::call_once(made, [&] {
    for (size_t bits = 0; bits < size_t{1} << (8 * sizeof(Bits)); ++bits) {
      const auto bytes = std::bit_cast<std::array<std::byte, sizeof(Bits)>>(static_cast<Bits>(bits));
      values.push_back(static_cast<float>(readElement(dtype, bytes.data())));
    }
  });
  return values.data();
}

template <class T, class Bits>
void loadEncoded(const Patch& patch) {
  auto* tile = reinterpret_cast<T*>(patch.tile);
  const auto* memory = reinterpret_cast<const Bits*>(patch.memory);
  const float* table = decodingTable<Bits>(patch.dtype);
  forEachElement(patch, [=](int64_t inTile, int64_t inMemory) { tile[inTile] = table[memory[inMemory]]; });
}

template <class T>
void storeEncoded(const Patch& patch) {
  const auto* tile = reinterpret_cast<const T*>(patch.tile);
  const int bytes = bytesOf(patch.dtype);
  forEachElement(patch, [&](int64_t inTile, int64_t inMemory) {
    writeElement(patch.dtype, patch.memory + inMemory * bytes, static_cast<double>(tile[inTile]));
  });
}

/// Masks and positions are as large as attention's scores, so they are worth a loop that knows their type.
template <class T, class Stored>
void storeWhole(const Patch& patch) {
  const auto* tile = reinterpret_cast<const T*>(patch.tile);
  auto* memory = reinterpret_cast<Stored*>(patch.memory);
  forEachElement(patch, [=](int64_t inTile, int64_t inMemory) {
    const T value = tile[inTile];
    memory[inMemory] =
        std::is_same_v<Stored, bool> || std::abs(value) < T(0x1p31) ? static_cast<Stored>(value) : Stored{};
  });
}

/// Only `long double` computes here.
template <size_t... Index, size_t... Radix>
void addArithmetic(Kernels& kernels, std::index_sequence<Index...> /*unused*/,
                   std::index_sequence<Radix...> /*unused*/) {
  using T = long double;
  ((kernels.arithmetic[Index] = arithmetic<T, static_cast<Primitive>(Index)>), ...);
  kernels.joinGroups = {
      {{joinGroups<T, Primitive::Add, Radix + 1>...}, {joinGroups<T, Primitive::Maximum, Radix + 1>...}}};
  kernels.joinLanes = {joinLanes<T, Primitive::Add>, joinLanes<T, Primitive::Maximum>};
  kernels.fill = fill<T>;
}

template <class T>
Kernels kernelsOf() {
  Kernels kernels;
  if (std::is_same_v<T, long double>) {
    addArithmetic(kernels, std::make_index_sequence<static_cast<size_t>(Primitive::Copy) + 1>(),
                  std::make_index_sequence<largestRadix>());
  }
  kernels.convert[packingOf(DType::F64)] = convert<T, double>;
  kernels.convert[packingOf(DType::F32)] = convert<T, float>;
  kernels.convert[packingOf(DType::Extended)] = convert<T, long double>;
  const auto add = [&](Packing packing, Mover load, Mover store = storeEncoded<T>) {
    kernels.load[std::to_underlying(packing)] = load;
    kernels.store[std::to_underlying(packing)] = store;
  };
  add(Packing::F64, loadNative<T, double>, storeNative<T, double>);
  add(Packing::F32, loadNative<T, float>, storeNative<T, float>);
  add(Packing::Extended, loadNative<T, long double>, storeNative<T, long double>);
  add(Packing::F16, loadEncoded<T, uint16_t>);
  add(Packing::BF16, loadEncoded<T, uint16_t>);
  add(Packing::Byte, loadEncoded<T, uint8_t>);
  add(Packing::Bool, loadEncoded<T, uint8_t>, storeWhole<T, bool>);
  add(Packing::Index, loadNative<T, int32_t>, storeWhole<T, int32_t>);
  add(Packing::Padded, loadNative<T, float>);
  return kernels;
}

}  // namespace

Kernels scalarKernels(DType carrier) {
  if (carrier == DType::F32) return kernelsOf<float>();
  return carrier == DType::F64 ? kernelsOf<double>() : kernelsOf<long double>();
}

}  // namespace ulp
