#pragma once

#include "engine/judge/result.hpp"

namespace ulp {

/// The matrix of one step that a recipe's `pictures` name, such as attention's weights on one head.
struct StepPicture {
  std::string title;
  Tensor values;
  Tensor mask;         ///< null if nothing is masked
  Coordinates origin;  ///< of the rows that are given, if there are too many to give all
  bool isOwn;          ///< the run computed it; else the run has no such step, and these are the definition's in f64
};

inline bool hasStepPictures(const RunResult& result) {
  return !result.setting->problem.op->stable().pictures.empty() && result.setting->problem.first().size() > 0;
}

/// For the batch, head and rows around `element` of y.
std::vector<StepPicture> stepPicturesOf(const RunResult& result, const Coordinates& element,
                                        const std::stop_token& stop = {});

}  // namespace ulp
