from ratiorl.cli.main import main

main(prog_name="ratiorl")
