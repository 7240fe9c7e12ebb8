#pragma once

#include <mutex>
#include <string>
#include <thread>

namespace ulp {

/// While it lives, work that has taken over a second shows a line on stderr, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine();

  /// How far the work has come, in a few words. From any thread.
  static void say(std::string words);
  static void sayShare(double share);

 private:
  std::jthread writer_;
};

}  // namespace ulp
