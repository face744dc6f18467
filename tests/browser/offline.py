from pathlib import Path


def open_offline(page, path):
    """Returns a list that collects every request, error and dialog."""
    trouble, address = [], Path(path).resolve().as_uri()
    page.context.set_offline(True)
    page.on("request", lambda request: request.url != address and trouble.append(request.url))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.goto(address)
    return trouble


def unfold(page):
    """Returns once the charts in the folds have been drawn."""
    page.evaluate("""() => Promise.all([...document.querySelectorAll("details:not([open])")].map(
        fold => new Promise(done => { fold.addEventListener("toggle", done); fold.open = true })
    ))""")
