"""Each error's Chinese, by its English."""

CHINESE = {
    # Options and magics
    "{size!r} is not a size; write it like 512M or 16G": "{size!r} 不是有效的大小，请写成 512M 或 16G 的形式",
    "the size {size!r} is under 1 MiB; give it a unit, like 512M or 16G": (
        "大小 {size!r} 不足 1 MiB，请加上单位，例如 512M 或 16G"
    ),
    "lang must be one of {choices}, not {given!r}": "lang 只能是 {choices} 之一，不能是 {given!r}",
    "view must be one of {choices}, not {given!r}": "view 只能是 {choices} 之一，不能是 {given!r}",
    "the output folder's name is empty": "输出目录的名称为空",
    "--join needs the folder that the machines share; name it with -o": "--join 需要各机器共用的目录，请用 -o 指定",
    "{flag} needs the tracing of lines, which --no-lines turns off": "{flag} 依赖代码行追踪，而 --no-lines 关闭了它",
    "name a condition to check: {choices}": "请指定要检查的条件：{choices}",
    "a run folder is given as a path, not as {kind}": "记录目录应是一个路径，而不是 {kind}",
    "table must be one of {choices}, not {given!r}": "table 只能是 {choices} 之一，不能是 {given!r}",
    "to_dataframe needs pandas; get it with: pip install pandas": "需要 pandas，安装方法：pip install pandas",
    "cannot read the options: {cause}": "无法解析选项：{cause}",
    "write start, stop, last, diff, top, free, diagnose or doctor after %paddlemem, "
    "or put %%paddlemem on a cell's first line": (
        "请在 %paddlemem 后面写 start、stop、last、diff、top、free、diagnose 或 doctor，"
        "或把 %%paddlemem 放在单元格的第一行"
    ),
    "no recording is running; begin one with %paddlemem start": "当前没有在记录，请先运行 %paddlemem start",
    "a profile is already running in this process; in a notebook, %paddlemem stop ends it": (
        "这个进程已经在记录中；在笔记本里可以用 %paddlemem stop 结束它"
    ),
    "nothing has been profiled in this notebook; paddlemem.load(DIR) opens an older run": (
        "这个笔记本还没有任何记录；更早的记录可以用 paddlemem.load(DIR) 打开"
    ),
    "top needs at least 1 row, not {count}": "top 的行数至少为 1，不能是 {count}",
    # Programs
    "name what to run: script.py, -m module, or -- command": "请指定要运行的内容：script.py、-m 模块，或 -- 命令",
    "cannot run {name!r}: no such file": "无法运行 {name!r}：文件不存在",
    "cannot run {name!r}: no such command": "无法运行 {name!r}：命令不存在",
    "cannot run {name!r}: no such file; to run a command, write: paddlemem run -- {name} ...": (
        "无法运行 {name!r}：文件不存在；要运行命令，请写成：paddlemem run -- {name} ..."
    ),
    "cannot run {name!r}: {cause}": "无法运行 {name!r}：{cause}",
    "no process has the id {pid}": "没有 PID 为 {pid} 的进程",
    "process {pid} is another user's; watch it as that user": "进程 {pid} 属于其他用户，请以该用户的身份监视它",
    "the demo needs Paddle; get it with: pip install {packages}": "演示需要 Paddle，安装方法：pip install {packages}",
    "paddlemem --guard stopped after step {step}: {memory} is about to pass its limit of {limit:,.0f} MiB. "
    "The model and the optimizer are whole, and can be saved.": (
        "paddlemem --guard 在第 {step} 步之后停止了训练：{memory}即将超过 {limit:,.0f} MiB 的上限。"
        "模型和优化器完好，可以保存。"
    ),
    "RAM": "内存",
    "device memory": "显存",
    # Files
    "cannot read {path!r}: {cause}": "无法读取 {path!r}：{cause}",
    "cannot write {path!r}: {cause}": "无法写入 {path!r}：{cause}",
    "cannot remove {path}: {cause}": "无法删除 {path}：{cause}",
    "{path!r} exists and is not a paddlemem report; choose another name": (
        "{path!r} 已存在，且不是 paddlemem 的报告，请换一个名字"
    ),
    # Run folders
    "cannot write the run to {path!r}: {cause}; choose another folder with -o": (
        "无法把记录写入 {path!r}：{cause}；请用 -o 另选一个目录"
    ),
    "{path!r} already exists, and a run is never overwritten; choose a new folder": (
        "{path!r} 已存在，而记录从不覆盖，请换一个新目录"
    ),
    "{path!r} is a run of its own and cannot be joined; choose a new folder": (
        "{path!r} 是一次独立的记录，不能加入，请换一个新目录"
    ),
    "{path} is not a paddlemem run folder: {reason}": "{path} 不是 paddlemem 的记录目录：{reason}",
    "it is a file": "它是一个文件",
    "it does not exist": "它不存在",
    "it has no run.json": "其中没有 run.json",
    "its run.json is not a run's": "其中的 run.json 不属于任何记录",
    "try one inside it, like {path!r}": "请改用其中的某个目录，例如 {path!r}",
    "{path!r} is not a paddlemem run folder, and {reason}; try one like {inner!r}": (
        "{path!r} 不是 paddlemem 的记录目录，而且{reason}；请改用 {inner!r} 这样的目录"
    ),
    "not all of the runs in it are ranks of a distributed job": "其中的记录并非都是分布式任务的 rank",
    "rank {rank} is in two of its runs, so they are not one job": "有两条记录都包含 rank {rank}，不属于同一个任务",
    "{path} has run format {version}, from a newer paddlemem; upgrade to read it": (
        "{path} 的记录格式为 {version}，来自更新的 paddlemem，请升级后再读取"
    ),
    "the run folder {path!r} is gone": "记录目录 {path!r} 已不存在",
    "{path!r} was recorded on another machine, or before this one was restarted": (
        "{path!r} 是在另一台机器上，或在本机重启之前记录的"
    ),
    "cannot read the run: {cause}": "无法读取记录：{cause}",
    "no such run under this server's folder, or it holds a link": "服务器目录下没有这条记录，或其中含有链接",
    # Logs
    "name a log or a launcher's log folder, or pipe a log in": "请指定日志或 launch 的日志目录，或通过管道传入日志",
    "paste a log below %%paddlemem diagnose, or name one: %paddlemem diagnose LOG": (
        "请把日志粘贴在 %%paddlemem diagnose 下方，或指定文件：%paddlemem diagnose LOG"
    ),
    "diagnose takes a log's text or a Path, not {kind}": "diagnose 接受日志文本或 Path，不接受 {kind}",
    "{path!r} is a file's name, and a str is taken as the log itself; pass Path({path!r})": (
        "{path!r} 是文件名，而字符串会被当作日志本身；请传入 Path({path!r})"
    ),
    "{path} is a device, not a log": "{path} 是设备，不是日志",
    "{path} is a recorded run, which says more than a log: use paddlemem report": (
        "{path} 是一次记录，信息比日志更多：请使用 paddlemem report"
    ),
    "{path} has no log: none of its files is named like {names}": "{path} 中没有日志：没有名字形如 {names} 的文件",
    "{name} is compressed; unpack it, or pipe it in, as with: zcat LOG | paddlemem diagnose": (
        "{name} 是压缩文件；请先解压，或通过管道传入：zcat LOG | paddlemem diagnose"
    ),
    "{name} is not a text file": "{name} 不是文本文件",
    "{name} is over the limit of 4 GiB; give its end, as with: tail -c 1G LOG | paddlemem diagnose": (
        "{name} 超过了 4 GiB 的上限；请只传入末尾部分：tail -c 1G LOG | paddlemem diagnose"
    ),
}
