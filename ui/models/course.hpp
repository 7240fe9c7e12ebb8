#pragma once

#include <filesystem>

#include "engine/experiment/lesson.hpp"
#include "ui/models/view.hpp"

// The user's own lessons. Each is a folder of saved experiments, whose names give the order of the pages.

namespace ulp::ui {

std::filesystem::path lessonFolder();
QStringList ownLessonTitles();

/// Throws if it has no page, or one cannot be read.
Lesson openOwnLesson(const QString& title);

/// As the last page of the lesson, which is made if it is new. Returns that page's number, from 0.
int addPage(const QString& title, const Experiment& experiment, const View& view);

}  // namespace ulp::ui
