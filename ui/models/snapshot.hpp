#pragma once

#include "engine/diagnose/inspection.hpp"
#include "engine/display/statistics.hpp"
#include "ui/models/focus.hpp"
#include "ui/models/strings.hpp"

namespace ulp::ui {

inline QString runLetter(int run) { return qt(letterOfRun(run)); }

/// A tensor ready to be drawn. All have the same rank, reduced axes included, so that one selection serves them all.
struct Layer {
  Tensor tensor;
  Summary summary;
};

/// One finished inspection, as the views need it.
struct Snapshot {
  struct Output {
    std::string name;
    std::string sourceName;
    Layer source;  ///< the input beside which it is shown: the first for y, dy for a gradient
    Layer got;     ///< empty if the run failed, or did not bring this output
    Layer truth;
    Tensor bound;

    /// What the colours of the run and the reference span. It is the reference's, so that no run recolours another map.
    [[nodiscard]] Summary range() const {
      return truth.summary.lowest <= truth.summary.highest ? truth.summary : got.summary;
    }
  };
  struct Entry {
    RunResult result;
    std::vector<Output> outputs;
    Tensor mask;  ///< in the shape of the first input, if it masks that
  };
  std::vector<Entry> runs;
  Shape shape;  ///< the largest extent of any layer, by axis
  Axes axes;
  Experiment experiment;

  /// Its own name, or else "naive, f16 in f16, CPU".
  [[nodiscard]] std::string describeRun(int run) const;

  [[nodiscard]] std::vector<RunResult> results() const;
  [[nodiscard]] int firstGradient() const { return experiment.op->firstGradient(); }
  /// The output in focus, and the selected element's number in it.
  [[nodiscard]] size_t outputAt(const Focus& focus) const;
  [[nodiscard]] int64_t elementAt(const Focus& focus) const;
  /// The element that a run's explanation is about.
  [[nodiscard]] Coordinates focusOf(int run) const;
};

Snapshot takeSnapshot(const Experiment& experiment, const std::stop_token& stop);

}  // namespace ulp::ui
