/** The extension's own words. Those about a run come from the server. The type keeps both languages complete. */

const en = {
  locale: "en",
  runs: "Memory runs",
  showRuns: "Show Memory Runs",
  profileCell: "Profile Cell's Memory",
  live: "live",
  reading: "Reading…",
  unreadable: "This run cannot be read.",
  noRuns: "No runs yet. Put %%paddlemem above a training cell, or press the chart button in a cell's toolbar.",
  noServer: "paddlemem's server extension is not running. Restart Jupyter after installing paddlemem.",
  serverFailed: (cause: string) => `The server does not answer: ${cause}`,
  older: (count: number) => `${count} older runs are not listed.`,
  refresh: "Refresh",
  reportFailed: (cause: string) => `The report cannot be shown: ${cause}`,
  died: (name: string, cause: string, why: string) => `${cause}: ${name}. ${why}`,
  nearLimit: (name: string, timeLeft: string) => `${name} is running out of memory: ${timeLeft}.`,
  openPostMortem: "Open post-mortem",
  openReport: "Open report",
  notFound: (place: string) => `${place} has changed since the run, or is not on this server.`,
  noKernel: "This notebook has no kernel.",
  queued: "The cell will be profiled when the kernel is free.",
  notInstalled: "paddlemem is not installed in this kernel's environment.",
};

export type Strings = typeof en;

const zh: Strings = {
  locale: "zh-CN",
  runs: "内存分析记录",
  showRuns: "显示内存分析记录",
  profileCell: "分析单元格的内存",
  live: "运行中",
  reading: "正在读取…",
  unreadable: "无法读取这条记录。",
  noRuns: "还没有记录。请在训练单元格的第一行写上 %%paddlemem，或点击单元格工具栏中的图表按钮。",
  noServer: "paddlemem 的服务端扩展没有运行。安装 paddlemem 之后请重启 Jupyter。",
  serverFailed: (cause) => `服务器没有响应：${cause}`,
  older: (count) => `另有 ${count} 条更早的记录未列出。`,
  refresh: "刷新",
  reportFailed: (cause) => `无法显示报告：${cause}`,
  died: (name, cause, why) => `${cause}：${name}。${why}`,
  nearLimit: (name, timeLeft) => `${name} 的内存即将耗尽：${timeLeft}。`,
  openPostMortem: "查看崩溃分析",
  openReport: "查看报告",
  notFound: (place) => `${place} 在运行之后已被修改，或不在这台服务器上。`,
  noKernel: "这个笔记本没有内核。",
  queued: "内核空闲后将开始分析这个单元格。",
  notInstalled: "这个内核的环境中没有安装 paddlemem。",
};

export const CATALOGUES = { en, zh };
