<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-ulpscope">
    <comment>Ulpscope experiment</comment>
    <icon name="ulpscope"/>
    <glob pattern="*.ulpscope"/>
  </mime-type>
</mime-info>
