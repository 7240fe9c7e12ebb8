#include "engine/vulkan/agenda.hpp"

#include <ranges>

namespace ulp {
namespace {

constexpr int64_t mostGroups = 65535;  // all that Vulkan guarantees on one axis
// In elements. A submission must be short enough to cancel, and for a display's watchdog on a weak GPU.
constexpr int64_t softwareWork = int64_t{1} << 24;
constexpr int64_t hardwareWork = int64_t{3} << 29;
constexpr int64_t slowMathFactor = 8;
constexpr int64_t largeKernel = int64_t{1} << 24;

class Batcher {
 public:
  Batcher(Agenda& agenda, bool isHardware) : agenda_(agenda), isHardware_(isHardware) {}

  void add(size_t stage, int64_t slowness) {
    const GpuKernel& kernel = agenda_.kernels[stage];
    const int64_t least = isHardware_ ? divideUp(threadsThatFillAGpu, kernel.groupThreads) : 1;
    // The groups are shared out evenly, so the limit is kept twice the least.
    const int64_t most = std::clamp(limit() / (slowness * kernel.groupWork), isHardware_ ? 2 * least : 1, mostGroups);
    const int64_t dispatches = divideUp(kernel.groups, most);
    for (int64_t begin = 0; begin < kernel.length; begin += kernel.partLength) {
      const auto end = static_cast<int32_t>(std::min(begin + kernel.partLength, kernel.length));
      for (int64_t index = 0; index < dispatches; ++index) {
        const int64_t first = kernel.groups * index / dispatches;
        const int64_t groups = kernel.groups * (index + 1) / dispatches - first;
        // A few threads take as long as a full device does.
        push({stage,
              Dispatch{{static_cast<int32_t>(first), static_cast<int32_t>(begin), end}, static_cast<uint32_t>(groups)}},
             std::max(groups, least) * kernel.groupWork * slowness);
      }
    }
  }

  void push(const Agenda::Step& step, int64_t work) {
    auto& all = agenda_.submissions;
    if (all.empty() || work_ + work > limit() || all.back().size() == Device::mostCommands) {
      all.emplace_back();
      work_ = 0;
    }
    all.back().push_back(step);
    work_ += work;
  }

 private:
  [[nodiscard]] int64_t limit() const { return isHardware_ ? hardwareWork : softwareWork; }

  Agenda& agenda_;
  bool isHardware_;
  int64_t work_ = 0;
};

void assignSlots(const Plan& plan, Agenda& agenda) {
  agenda.slotOf.resize(plan.buffers.size());
  std::vector<int> busyUntil;
  for (int stage = -1; stage <= std::ssize(plan.stages); ++stage) {
    for (const auto [buffer, slot] : std::views::zip(plan.buffers, agenda.slotOf)) {
      if (buffer.given || buffer.firstStage != stage) continue;
      const size_t bytes = bytesOnDevice(buffer);
      const auto misfit = [&](size_t one) {
        return std::max(bytes, agenda.slotBytes[one]) - std::min(bytes, agenda.slotBytes[one]);
      };
      for (size_t one = 0; one < busyUntil.size(); ++one) {
        if (busyUntil[one] < stage && (!slot || misfit(one) < misfit(*slot))) slot = one;
      }
      if (!slot) {
        slot = busyUntil.size();
        busyUntil.push_back(0);
        agenda.slotBytes.push_back(0);
      }
      busyUntil[*slot] = buffer.lastStage;
      agenda.slotBytes[*slot] = std::max(agenda.slotBytes[*slot], bytes);
    }
  }
}

}  // namespace

Tactics tacticsOnVulkan(bool isForHardware) { return {.leastJobs = isForHardware ? threadsThatFillAGpu : 1}; }

Agenda agendaFor(const Plan& plan, const DeviceInfo& device, const VulkanOptions& options, bool isMended) {
  Agenda agenda;
  Batcher batcher(agenda, !device.software || options.likeHardware);
  for (const Stage& stage : plan.stages) {
    const size_t index = agenda.kernels.size();
    agenda.kernels.push_back(generateKernel(plan, stage, device, options));
    if (stage.kind == StageKind::Scatter) batcher.push({index}, 0);
    batcher.add(index, !device.software && (isMended || usesF64(stage)) ? slowMathFactor : 1);
  }
  assignSlots(plan, agenda);
  return agenda;
}

GpuLoad loadOnGpu(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic) {
  Tactics tactics = tacticsOnVulkan(true);
  tactics.hopeful = true;
  const Plan plan = makePlan(wanted, arithmetic, tactics);
  const Agenda agenda = agendaFor(plan, typicalGpu, {});
  GpuLoad load{std::ssize(agenda.submissions), std::ssize(agenda.submissions), 0, INT64_MAX,
               static_cast<int64_t>(std::ranges::fold_left(agenda.slotBytes, size_t{0}, std::plus()))};
  for (const auto& [stage, dispatch] : agenda.submissions | std::views::join) {
    const GpuKernel& kernel = agenda.kernels[stage];
    load.dispatches += dispatch ? 1 : 0;
    if (dispatch && kernel.groups * kernel.groupWork * divideUp(kernel.length, kernel.partLength) >= largeKernel)
      load.leastThreads = std::min(load.leastThreads, dispatch->groups * kernel.groupThreads);
  }
  for (const Buffer& buffer : plan.buffers) {
    const auto bytes = static_cast<int64_t>(bytesOnDevice(buffer));
    if (buffer.given) load.bytes += bytes;
    if (buffer.given || buffer.lastStage == std::ssize(plan.stages))
      load.waits += divideUp(bytes, Device::mostStagedBytes);
  }
  return load;
}

}  // namespace ulp
