from leafdata.cli.main import app

app(prog_name="leafdata")
