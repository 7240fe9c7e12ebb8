#pragma once

#include "engine/experiment/experiment.hpp"

namespace ulp {

/// One file of resources/lessons, or one of the user's own.
struct Lesson {
  struct Page {
    std::string text;  ///< Markdown
    std::string ask;   ///< the one change that leads to the next page's experiment
    Experiment experiment;
    std::string tab;
    int run = 0;
    Coordinates element;              ///< to select; if empty, the one that the explanation is about
    std::string verdicts;             ///< these two are what the text relies on, for the tests:
    std::vector<std::string> claims;  ///< formulas in the inputs, `truth`, A, B, ... and dA, dB, ...
    int exposure = 0;                 ///< of the maps
    std::string savedView;            ///< of a page that the user saved; it stands in for the tab, run and element
  };

  std::string title;
  std::vector<Page> pages;
};

const std::vector<Lesson>& lessons();

}  // namespace ulp
