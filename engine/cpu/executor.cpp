#include "engine/cpu/executor.hpp"

#include <hwy/cache_control.h>
#include <tbb/task_arena.h>

#include <cstring>

#include "engine/cpu/footprint.hpp"
#include "engine/cpu/gemm.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/cpu/worker.hpp"
#include "engine/graph/build.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

template <class T>
void multiply(const Gemm<T>& gemm) {
#ifdef __x86_64__
  if (instructionSet() == InstructionSet::Avx512) return avx512::multiply(gemm);
  if (instructionSet() == InstructionSet::Avx2) return avx2::multiply(gemm);
#endif
  baseline::multiply(gemm);
}

/// The blocks follow from the shape alone, so the thread count changes no bit here either.
template <class T>
void runMatmul(const Stage& stage, const std::vector<Tensor>& buffers, const std::stop_token& stop) {
  const int64_t rows = stage.matrix[0];
  const int64_t columns = stage.matrix[1];
  const int64_t inner = stage.matrix[2];
  const int64_t height = rows >= 512 ? 256 : 64;
  const int64_t width = rows >= 128 ? 2048 : 512;
  const int64_t across = divideUp(columns, width);
  const int64_t blocks = divideUp(rows, height) * across;
  const int64_t work = std::min(rows, height) * std::min(columns, width) * inner;
  parallelFor(stage.slices() * blocks, divideUp(1 << 18, work), [&](int64_t begin, int64_t end) {
    for (int64_t job = begin; job < end; ++job) {
      throwIfStopped(stop);
      const auto matrix = [&](const Access& access) {
        return reinterpret_cast<T*>(buffers[access.buffer].storage()) + access.offset +
               offsetAlong(job / blocks, stage.sliceExtents, access.sliceStrides);
      };
      const int64_t row = job % blocks / across * height;
      const int64_t column = job % across * width;
      multiply<T>({matrix(*stage.instructions[0].access) + row * inner, matrix(*stage.instructions[1].access) + column,
                   matrix(stage.stores[0].access) + row * columns + column, std::min(height, rows - row),
                   std::min(width, columns - column), inner, columns});
    }
  });
}

class CpuExecutable : public Executable {
 public:
  explicit CpuExecutable(Plan plan)
      : plan_(std::move(plan)), peakBytes_(peakBytesOf(plan_)), buffers_(plan_.buffers.size()) {
    for (Stage& stage : plan_.stages) {
      if (stage.kind == StageKind::Map) splitIntoSlices(stage);
      schedules_.push_back(stage.kind == StageKind::Matmul ? Schedule{} : makeSchedule(stage, plan_.buffers));
      workers_.emplace_back(tbb::this_task_arena::max_concurrency());
    }
  }

  Result run(const std::stop_token& stop) override {
    checkMemory(peakBytes_);
    const Stopwatch stopwatch;
    for (int stage = 0; stage <= std::ssize(plan_.stages); ++stage) {
      for (size_t index = 0; index < buffers_.size(); ++index) {
        const Buffer& buffer = plan_.buffers[index];
        if (buffer.lastStage == stage - 1) buffers_[index] = {};
        if (buffer.firstStage == stage)
          buffers_[index] = buffer.given ? buffer.given : Tensor(buffer.dtype, {buffer.size});
      }
      if (stage < std::ssize(plan_.stages)) runStage(stage, stop);
    }
    Result result;
    for (const auto& [buffer, layout] : plan_.outputs)
      result.outputs.push_back(buffer < 0 ? Tensor() : buffers_[buffer].viewed(layout));
    std::ranges::fill(buffers_, Tensor());
    result.computeMs = stopwatch.ms();
    return result;
  }

 private:
  void runStage(int index, const std::stop_token& stop) {
    const Stage& stage = plan_.stages[index];
    if (stage.kind == StageKind::Matmul) {
      const bool wide = stage.instructions[0].dtype == DType::F64;
      return wide ? runMatmul<double>(stage, buffers_, stop) : runMatmul<float>(stage, buffers_, stop);
    }
    if (stage.kind == StageKind::Scatter) {
      const Tensor& target = buffers_[stage.instructions.back().access->buffer];
      std::memset(target.storage(), 0, target.storageBytes());
    }
    for (const Instruction& instruction : stage.instructions) {
      if (instruction.primitive == Primitive::Observe) std::get<Observer*>(instruction.detail)->begin();
    }
    const Schedule& schedule = schedules_[index];
    const int64_t work = schedule.tiling.width * std::min(schedule.tiling.jobLength, stage.length()) * schedule.cost;
    parallelFor(schedule.tiling.jobs, divideUp(1 << 18, work), [&](int64_t begin, int64_t end) {
      auto& worker = workers_[index].at(std::max(tbb::this_task_arena::current_thread_index(), 0));
      if (!worker) worker = std::make_unique<Worker>(stage, schedule, kernels_, buffers_);
      for (int64_t job = begin; job < end; ++job) worker->run(job, stop);
      hwy::FlushStream();
    });
  }

  Plan plan_;
  size_t peakBytes_;
  KernelSet kernels_;
  std::vector<Schedule> schedules_;
  std::vector<Tensor> buffers_;
  std::vector<std::vector<std::unique_ptr<Worker>>> workers_;  // by stage and thread
};

}  // namespace

std::unique_ptr<Executable> prepareOnCpu(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic) {
  return prepareGraph(wanted, arithmetic, tacticsOnCpu(),
                      [](Plan plan) { return std::make_unique<CpuExecutable>(std::move(plan)); });
}

std::vector<Tensor> evaluate(const std::vector<Wanted>& wanted, const std::stop_token& stop) {
  return prepareOnCpu(wanted)->run(stop).outputs;
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return evaluate({{input(tensor, tensor.dtype()), dtype}})[0];
}

}  // namespace ulp
