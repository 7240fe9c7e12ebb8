#pragma once

#include <QColor>
#include <QFont>

#include "engine/judge/verdict.hpp"

namespace ulp::ui {

void applyTheme(bool dark, bool largeType = false);
bool isLargeType();
/// A length in pixels that must grow with the type.
int px(int length);
bool isDark();

QColor runColour(int run);
QColor verdictColour(Verdict verdict);
QColor inkColour();
QColor faintColour();
QColor lineColour();
QColor faded(QColor colour, float opacity);

/// For the fonts below but that of numbers, in place of the window's own; empty to go back to that.
void useTypeface(const QString& family);
QFont plainFont();
QFont smallFont();
QFont boldFont();
QFont numberFont();

}  // namespace ulp::ui
