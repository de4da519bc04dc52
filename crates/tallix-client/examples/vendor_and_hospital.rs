// A vendor stores a weight and proposes one job on it. A hospital runs that job on its own record.
// It needs a running cluster: `tallix cluster init cluster && tallix cluster up cluster`.

use tallix_client::{
    Approval, Client, ElementType, Error, Literal, Origin, Proposal, Put, Range, Rules, Source, Wording,
};

const SCORE: &str = "
    func.func @main(%weight: tensor<f32>, %record: tensor<f32>) -> tensor<i1> {
      %score = stablehlo.multiply %weight, %record : tensor<f32>
      %limit = stablehlo.constant dense<5.0> : tensor<f32>
      %is_high = stablehlo.compare GT, %score, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
      return %is_high : tensor<i1>
    }";

#[tokio::main]
async fn main() -> Result<(), Error> {
    let ranges = [Range::new("*", -100.0, 100.0)];
    let program = Source::parse(SCORE.into(), "score")?.compile_with_ranges(&[true, true], Rules::Strict, &ranges)?;
    let scalar = |value| Literal::splat(ElementType::F32, &[], value);

    let vendor = Client::from_file("cluster/owner.toml")?;
    vendor
        .put(Put::new("model", vec![("weight".into(), scalar(1.5))]))
        .await?;
    let weight = Origin::Stored {
        value: "model".into(),
        label: "weight".into(),
    };
    let mut proposal = Proposal::new("score", &program, vec![weight, Origin::Runner]);
    proposal.runners.push("user".into());
    let review = vendor.review(&vendor.propose(&proposal).await?, Wording::Flags).await?;
    let mut approval = Approval::of(&review);
    approval.runs = Some(10);
    vendor.approve(&approval).await?;

    let hospital = Client::from_file("cluster/user.toml")?;
    let job = hospital.plan("score").await?.job(vec![scalar(4.0)])?;
    let outcome = hospital.run(job, |_| ()).await?;
    println!("{:?}", outcome.results[0].as_ref().map(Literal::integers));
    Ok(())
}
