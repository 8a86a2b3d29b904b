from benchmarks.shadowing import put_ours_first

if __name__ == "__main__":
    put_ours_first()

    from benchmarks.cli import main

    main()
