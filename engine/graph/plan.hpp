#pragma once

#include <optional>

#include "engine/graph/lower.hpp"

namespace ulp {

/// Where a stage finds a tensor's element for each of its slices and positions.
struct Access {
  int buffer = -1;  ///< none if only the offset itself is wanted
  int64_t offset = 0;
  Shape sliceStrides;
  Shape positionStrides;
  int64_t extraStride = 0;  ///< per index of a gather or scatter, or per segment
  int64_t extraExtent = 1;
};

/// One primitive inside a stage. `Input` loads, `Position` gives its access's offset, `Slot` is a fold's state.
struct Instruction {
  Primitive primitive;
  DType dtype;
  std::vector<int> operands;  ///< earlier instructions
  Node::Detail detail;
  bool perSlice = false;  ///< the same at every position, so computed once
  int pass = 0;           ///< how many sweeps along the slice must be finished before it can be computed
  std::optional<Access> access;
};

struct Store {
  int instruction;
  Access access;
};

enum class StageKind : uint8_t {
  Map,       ///< no reduction; as planned, one slice
  Slices,    ///< reductions over whole slices, and whatever comes before and after them
  Segments,  ///< reductions over parts of slices
  Fold,      ///< its stores are its states, in order, and then any history
  Scatter,
  Matmul,  ///< slices are the batch; two loads and a store, all row-major matrices
};

/// Work that needs no tensor in between. It runs over slices x positions, each a row-major index space.
struct Stage {
  StageKind kind = StageKind::Map;
  Shape sliceExtents;
  Shape positionExtents;
  int64_t segment = 0;
  std::vector<Instruction> instructions;
  std::vector<Store> stores;
  std::vector<int> nextStates;      ///< a fold's, in the order of its stores
  std::array<int64_t, 3> matrix{};  ///< a matmul's rows, columns and inner extent

  [[nodiscard]] int64_t slices() const { return sizeOf(sliceExtents); }
  [[nodiscard]] int64_t length() const { return sizeOf(positionExtents); }
  [[nodiscard]] int passes() const;
};

struct Buffer {
  DType dtype;
  int64_t size;
  Tensor given;  ///< an input's storage; otherwise a stage writes it
  int firstStage = -1;
  int lastStage = -1;  ///< past the last stage for outputs
};

struct Plan {
  struct Output {
    int buffer;  ///< none for an observer
    Layout layout;
  };
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;
  std::vector<Output> outputs;
  size_t alarms = 0;  ///< how many of the last outputs tell, by any value but 0, that a hopeful plan went wrong
};

/// A tensor to compute, and the dtype to store it in.
struct Wanted {
  Expr value;
  DType storage;
  bool mayBeView = false;  ///< of an input, or a broadcast of a smaller result; else it is row-major and its own
};

Exprs valuesOf(const std::vector<Wanted>& wanted);

/// Fuses the graph into stages. Fusion never changes a rounding.
Plan makePlan(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic, const Tactics& tactics = {});

}  // namespace ulp
