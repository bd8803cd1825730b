fluoro_stage(export
  SOURCES chrome.c folded.c sink.c
  USES fluoro_analysis)
